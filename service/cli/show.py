"""The service's answers, in words."""

from __future__ import annotations

from collections import Counter
from datetime import datetime
from typing import TYPE_CHECKING

from service.cli.pairs import Json, as_options
from service.cli.quoting import command
from service.wording import counted, listed, number, percent

if TYPE_CHECKING:
    from service.cli.terminal import Terminal

_MOST_OF_A_KIND, _MOST_FEATURES, _MOST_CANDIDATES = 3, 8, 10
_LEAST_SHARE = 0.025
"""Of the greatest importance: less would not show as a bar."""


def dataset(out: Terminal, table: Json) -> None:
    size = f"{counted(table['rows'], 'row')} and {counted(len(table['columns']), 'column')}"
    out.say(f"{table['name']} has {size}.")
    # Training reports the identifiers and the rare classes that concern it.
    told = ("identifier", "rare_classes")
    _items(out, [each for each in table["warnings"] if each["code"] not in told])


def warnings(out: Terminal, notices: list[Json]) -> None:
    if notices:
        out.heading("Warnings")
        _items(out, notices)


def _items(out: Terminal, notices: list[Json], style: str = "yellow") -> None:
    seen: Counter[str] = Counter()
    total = Counter(each["code"] for each in notices)
    for each in notices:
        code = each["code"]
        seen[code] += 1
        if seen[code] <= _MOST_OF_A_KIND:
            more = total[code] - seen[code] if seen[code] == _MOST_OF_A_KIND else 0
            rest = f" ({more} more like this; --json has all.)" if more else ""
            out.item(as_options(each["message"]) + rest, style)


def model_made(job: Json) -> str | None:
    """A `predict` job's result names a model too, but one that it used."""
    made: str | None = (job["result"] or {}).get("model")
    return None if "model" in job["request"] else made


def outcome(out: Terminal, answer: Json) -> None:
    job, made = answer["job"], answer["model"]
    result = job["result"] or {}
    if job["status"] != "succeeded":
        _unfinished(out, job)
        return
    out.say(f"{job['id']} took {number(job['timings']['total'], 2)} seconds.")
    searched = job["kind"] != "train" and job["verdict"]
    if searched:
        out.heading(job["verdict"])
        _leaderboard(out, result)
    promotion = result.get("promotion")
    if promotion and (promotion["dataset"] or not promotion["moved"]):
        out.heading(promotion["reason"])
    if made:
        out.say()
        model(out, made | {"warnings": job["warnings"]}, job["id"] if searched else None)
        return
    warnings(out, job["warnings"])
    if searched:
        _next(out, command("report", job["id"], "--open"))
    else:
        _next(out, command("jobs", job["id"], "--json"))


def _unfinished(out: Terminal, job: Json) -> None:
    if job["error"]:
        out.say(f"{job['id']} failed: {as_options(job['error']['detail'])}", "red")
    elif job["finished_at"]:
        out.say(f"{job['id']} is {job['status']}.")
    else:
        out.say(f"{job['id']} is {_status(job)}.")
        _next(out, command("jobs", job["id"], "--wait"))


def _leaderboard(out: Terminal, result: Json) -> None:
    if not result.get("search"):
        return
    board, rows = result["search"], []
    for each in result["leaderboard"][:_MOST_CANDIDATES]:
        score = each["score"] or {"value": None, "low": None, "high": None}
        tied = "not clearly worse" if each["name"] in board["tied"] else "clearly worse"
        standing = "best" if each["name"] == board["best"] else tied
        rows.append(
            [
                each["name"],
                number(score["value"]),
                f"{number(score['low'])} to {number(score['high'])}" if each["score"] else "",
                f"{each['seconds']:.2f}",
                standing if each["status"] == "scored" else each["status"].replace("_", " "),
            ]
        )
    out.say()
    out.table(["learner", board["metric"], "likely", "seconds", ""], rows, elastic=0)


def model(out: Terminal, card: Json, report: str | None = None) -> None:
    out.say(card["verdict"], "bold")
    ref = (card["aliases"] or [card["id"]])[0]
    facts = [
        ["Model", " = ".join([card["id"], *card["aliases"]])],
        ["Learner", _learner(card["learner"])],
        ["Dataset", card["dataset"]],
    ]
    out.say()
    out.table([], facts, elastic=1, indent=0)
    if card["ignored"]:
        out.heading("Left out")
        left_out = [
            (each["reason"], f"{each['name']}: {each['reason']}") for each in card["ignored"]
        ]
        _items(out, [{"code": reason, "message": text} for reason, text in left_out], "")
    warnings(out, card["warnings"])
    _importance(out, card)
    _next(
        out,
        command("report", report or ref, "--open"),
        command("predict", ref, "new-rows.csv"),
    )


def _learner(learner: Json) -> str:
    """With the learners that do an ensemble's work, however deep they lie."""

    def innermost(outer: Json) -> list[str]:
        inner = outer.get("learners") or ([outer["base"]] if outer.get("base") else [])
        return [name for each in inner for name in innermost(each)] or [outer["algorithm"]]

    name, within = str(learner["algorithm"]), list(dict.fromkeys(innermost(learner)))
    return name if within == [name] else f"{name} of {listed(within, 6)}"


def _importance(out: Terminal, card: Json) -> None:
    ranked = card["importance"]
    top = ranked[0]["value"] if ranked else 0
    if top <= 0 or any(each["code"] == "no_skill" for each in card["warnings"]):
        return  # the ranking would be noise
    shown = [each for each in ranked[:_MOST_FEATURES] if each["value"] > _LEAST_SHARE * top]
    out.heading("What matters most")
    rows = [
        [
            each["feature"],
            out.bar(each["value"] / top),
            "may be chance" if each["low"] is not None and each["low"] <= 0 else "",
        ]
        for each in shown
    ]
    out.table([], rows, elastic=0)
    if rest := len(ranked) - len(shown):
        out.say(f"  and {counted(rest, 'column')} of less or no use", "dim")


def _next(out: Terminal, *commands: str) -> None:
    out.heading("Next")
    for line in commands:
        out.verbatim(f"  {line}", "cyan")


def predicted(out: Terminal, done: Json) -> None:
    rows = counted(done["rows"], "row")
    out.say(f"Wrote {rows} to {done['output']}. The predictions are in its column 'value'.")
    warnings(out, done["warnings"])


def models(out: Terminal, page: Json) -> None:
    rows = [
        [
            _called(each),
            each["target"],
            each["learner"]["algorithm"],
            _score(each["metrics"]),
            _when(each["created_at"]),
        ]
        for each in page["items"]
    ]
    _listing(out, page, "models", ["model", "target", "learner", "score", "made"], rows)


def _called(card: Json) -> str:
    """Its aliases, unless they take more room than its id. Either can be copied into a command."""
    aliases = ", ".join(card["aliases"])
    return aliases if 0 < len(aliases) <= len(card["id"]) else str(card["id"])


def jobs(out: Terminal, page: Json) -> None:
    rows = [
        [
            each["id"],
            each["request"].get("target") or each["request"].get("column") or "",
            each["kind"],
            _status(each),
            _when(each["created_at"]),
        ]
        for each in page["items"]
    ]
    _listing(out, page, "jobs", ["job", "target", "kind", "status", "submitted"], rows)


def _listing(
    out: Terminal, page: Json, noun: str, header: list[str], rows: list[list[str]]
) -> None:
    if not rows:
        out.say(f"There are no {noun} to list. `fityard train FILE --target COLUMN` makes one.")
        return
    out.table(header, rows, elastic=1, indent=0)
    if page["next_cursor"]:
        out.say("There are older ones: raise --limit.", "dim")


def _score(metrics: Json) -> str:
    if "accuracy" in metrics:
        return f"{percent(metrics['accuracy']['value'])} right"
    return f"RMSE {number(metrics['rmse']['value'])}" if metrics else "untested"


def _status(job: Json) -> str:
    done = f" ({job['progress']['fraction']:.0%})" if job["status"] == "running" else ""
    return str(job["status"]) + done


def _when(moment: str) -> str:
    return f"{datetime.fromisoformat(moment).astimezone():%b %d %H:%M}"
