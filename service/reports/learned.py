"""What is particular to a learner. Each figure is chosen by the fields that the structure holds."""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import Any

from service.models.schemas import Model
from service.reports.blocks import Code, Figure, Table, Tiles, first_of
from service.reports.charts import Axis, Bar, Bars, Plot, Series
from service.reports.tree import tree_figures
from service.wording import counted, number, percent, quoted, shortened

Structure = dict[str, Any]
_TERMS, _SUMS, _MEMBERS, _LINES = 20, 5, 15, 60
_DAY = 86_400

_FACTS = {
    "trees": "Trees",
    "leaves": "Leaves",
    "depth": "Depth",
    "terms": "Terms",
    "kernel": "Kernel",
    "degree": "Degree",
    "sigma": "Kernel width (sigma)",
    "support_vectors": "Support vectors",
    "margin": "Margin",
    "weights": "Weights",
    "epochs": "Passes over the rows",
    "loss": "Loss",
    "combine": "Answers are joined by",
    "out_of_bag_error": "Error on rows that each member left out",
    "gcv": "Generalised cross-validation error",
    "ridge": "Ridge penalty",
    "shrinkage": "Shrinkage",
    "stopped": "Stopped early by a",
}


def learned_figures(structure: Structure, model: Model) -> list[Figure]:
    facts = _facts(structure)
    return [
        *([Figure("Its size and form", "", Tiles(facts), wide=True)] if facts else []),
        *(tree_figures(structure) if "nodes" in structure else ()),
        *_formula(structure, len(model.classes or [])),
        *_coefficients(structure, model),
        *_members(structure, model),
        *_loss_curve(structure),
        *_loss_by_round(structure),
        *_error_by_round(structure),
        *_tried_settings(structure),
    ]


def _facts(structure: Structure) -> dict[str, str]:
    facts = {}
    if isinstance(members := structure.get("members"), list):
        facts["Members"] = number(len(members))
    if layers := structure.get("layers"):
        facts["Units by layer"] = ", ".join(f"{it['units']} ({it['activation']})" for it in layers)
    for key, name in _FACTS.items():
        value = structure.get(key)
        if isinstance(value, str):
            facts[name] = value.replace("_", " ")
        elif isinstance(value, int | float):
            facts[name] = number(value)
    if "edges" in structure:
        facts["Columns recoded"] = number(len(structure["edges"]))
    if approximation := structure.get("approximation"):
        facts["Kernel approximated by"] = counted(approximation["landmarks"], "landmark")
    return facts


def _formula(structure: Structure, classes: int) -> Iterator[Figure]:
    if "formula" in structure:
        lines = structure["formula"].split("\n")[:_LINES]
        sums = "a sum for each class; the largest wins" if classes > 2 else "this sum"
        total = structure["terms"] * _sums(classes)
        yield Figure(
            "The formula",
            f"The model is {sums}. A term such as max(0, x - 5) is nothing until x passes 5, and "
            "grows steadily from there." + first_of(len(lines), total, "first lines"),
            Code("\n".join(shortened(line, 400) for line in lines)),
            wide=True,
        )


def _coefficients(structure: Structure, model: Model) -> Iterator[Figure]:
    every = structure.get("scores") or structure.get("machines") or [{}]
    if "formula" in structure or "coefficients" not in every[0]:
        return
    sums = [dict(_terms(each["coefficients"])) for each in every[:_SUMS]]
    ranked = [each.feature for each in model.importance] or [each.name for each in model.features]
    ranks, classes = {name: rank for rank, name in enumerate(ranked)}, len(model.classes or [])
    dates = {each.name for each in model.features if each.type == "date"} & set(sums[0])
    if structure.get("basis"):
        dates = set()  # its terms are of standardised numbers
    for each in sums:
        each.update({name: slope * _DAY for name in dates if (slope := each[name])})

    def rank(term: str) -> int:
        return ranks.get(term, ranks.get(term.partition(" = ")[0], len(ranks)))

    # No feature's categories may crowd out the other features.
    by_rank: dict[int, list[str]] = {}
    for term in sums[0]:
        by_rank.setdefault(rank(term), []).append(term)
    most = max(_TERMS // len(by_rank), 5)
    largest = (
        heapq.nlargest(most, by_rank[at], key=lambda term: abs(sums[0][term] or 0))
        for at in sorted(by_rank)
    )
    terms = list(islice((term for group in largest for term in group), _TERMS))
    yield Figure(
        "The coefficients",
        "The model starts from the intercept, and adds each coefficient once for each unit of a "
        "number, or once if the category applies. Units differ, so a larger one need not matter "
        "more."
        + (" A larger sum makes its class likelier." if classes else "")
        + (" A date counts in days since 1970." if dates else "")
        + first_of(len(terms), len(sums[0]), "chief terms")
        + first_of(len(sums), structure.get("machine_count", _sums(classes)), "first sums"),
        Table(
            ["Term", *map(_sum_name, every[:_SUMS])],
            [["(intercept)", *(number(each["intercept"], 4) for each in every[:_SUMS])]]
            + [[shortened(term), *(number(each[term], 4) for each in sums)] for term in terms],
            "headed",
        ),
        wide=len(sums) > 2,
    )


def _sums(classes: int) -> int:
    """How many the model has; a brief structure lists only the first."""
    return classes if classes > 2 else 1


def _terms(coefficients: Structure | list[Structure]) -> Iterator[tuple[str, float | None]]:
    if isinstance(coefficients, list):
        yield from ((each["term"], each["value"]) for each in coefficients)
        return
    for name, each in coefficients.items():
        if "slope" in each:
            yield name, each["slope"]
        yield from ((f"{name} = {label}", it) for label, it in each.get("values", {}).items())


def _sum_name(each: Structure) -> str:
    if "classes" in each:
        return " against ".join(quoted(label) for label in each["classes"])
    return f"Towards {quoted(each['class'])}" if "class" in each else "Coefficient"


def _members(structure: Structure, model: Model) -> Iterator[Figure]:
    """Of a model that joins different learners. Several fits of one learner share a bar."""
    if not (learners := getattr(model.learner, "learners", None)):
        return
    fits: dict[str, list[int]] = {}
    for at, learner in enumerate(learners):
        fits.setdefault(learner.model_dump_json(), []).append(at)
    weights, bars = structure["weights"], []
    for same in fits.values():
        share = sum(weights[at] for at in same) / sum(weights)
        nested = dict.fromkeys(each.algorithm for each in learners[same[0]].nested(model.task))
        name = " of ".join(nested) + (f" ({len(same)} fits)" if same[1:] else "")
        bars.append(
            Bar(name, share, text=percent(share), note=_gist(structure["members"][same[0]]))
        )
    yield Figure(
        "The members",
        "The model joins the answers of these models. A longer bar has a larger say."
        + first_of(_MEMBERS, len(bars), "with most say"),
        Bars(heapq.nlargest(_MEMBERS, bars, key=lambda bar: bar.value or 0)),
        wide=True,
    )


def _gist(member: Structure) -> str:
    facts = islice(_facts(member).items(), 2)
    return "; ".join(f"{name.lower()}: {value}" for name, value in facts)


def _by_count(name: str, values: list[float] | None) -> Series:
    return Series(name, list(enumerate(values or [], 1)))


def _marker(name: str, at: float, *curves: Series) -> Series:
    heights = [y for curve in curves for _, y in curve.points]
    return Series(name, [(at, min(heights)), (at, max(heights))], "guide")


def _loss_curve(structure: Structure) -> Iterator[Figure]:
    if structure.get("loss_curve"):
        training = _by_count("Training rows", structure["loss_curve"])
        held_out = _by_count("Rows held out", structure["held_out_curve"])
        kept = _marker("The one kept", structure["kept_epoch"], training, held_out)
        yield Figure(
            "The loss curve",
            "The error after each pass over the rows. It should fall and level off; if it is still "
            "falling at the right edge, longer training may help.",
            Plot.of("Passes (epochs)", "Loss", training, held_out, kept),
        )


def _loss_by_round(structure: Structure) -> Iterator[Figure]:
    if steps := structure.get("held_out"):
        curve = Series("Rows held out", [(each["members"], each["loss"]) for each in steps])
        best = min(curve.points, key=lambda point: point[1])[0]
        yield Figure(
            "Error by round",
            "The error on rows held out from a trial fit, as trees were added. Past its lowest "
            "point more trees only learn noise, so that point set the size of the model.",
            Plot.of("Rounds", "Loss", curve, _marker("Lowest", best, curve)),
        )


def _error_by_round(structure: Structure) -> Iterator[Figure]:
    if structure.get("errors"):
        own = _by_count("The round's member, on reweighted rows", structure["errors"])
        together = _by_count("All members so far, on training rows", structure["training_errors"])
        heights = [0, *(y for _, y in [*own.points, *together.points])]
        yield Figure(
            "Error by round",
            "Each round adds a member that stresses the rows which the earlier ones got wrong. "
            "One member alone may do poorly while all of them together improve.",
            Plot.of("Rounds", Axis.shares("Error", heights), together, own),
        )


def _tried_settings(structure: Structure) -> Iterator[Figure]:
    if not (steps := structure.get("search")):
        return
    setting, measure = steps[0]
    chosen = structure[setting]
    bars = [
        Bar(
            f"{setting.capitalize()} {number(step[setting])}",
            step[measure],
            text="no fit" if step[measure] is None else number(step[measure]),
            muted=number(step[setting]) != number(chosen),
        )
        for step in steps
    ]
    reading = (
        "The margin is the room between the model's boundary and the rows; wider is safer."
        if measure == "margin"
        else "The error on rows held out; shorter is better."
    )
    yield Figure(
        f"{'Margin' if measure == 'margin' else 'Error'} by {setting}",
        f"{reading} The coloured bar is the one that was kept.",
        Bars(bars),
    )
