"""The table that sets models' scores against the baseline."""

from collections.abc import Sequence

from core.assess.intervals import Score
from core.data.schema import Label
from service.reports.blocks import Cell, Figure, Table
from service.wording import capitalised, quoted
from service.wording.meanings import MEANINGS
from service.wording.verdict import Scores


def scores_figure(
    title: str, models: Sequence[tuple[str, Scores]], baseline: Scores, positive: Label | None
) -> Figure:
    """A column for each model, by name."""
    about = "a class" if positive is None else quoted(positive)
    first, alone = models[0][1], len(models) == 1
    rows = []
    for key, meaning in MEANINGS.items():
        if key in first:
            scores = [each.get(key, Score(value=None)) for _, each in models]
            best, *rest = (Cell(meaning.written(it.value), meaning.interval(it)) for it in scores)
            if alone:
                best, rest = Cell(best.text, style="strong"), [Cell(best.note, style="soft")]
            name = Cell(capitalised(meaning.name), meaning.text.format(positive=about))
            guess = meaning.written(baseline[key].value if key in baseline else None)
            rows.append([name, best, *rest, Cell(guess)])
    guessed = "the average" if "rmse" in first else "the commonest class"
    averaged = positive is None and "precision" in first
    return Figure(
        title,
        "With each score goes the range in which it likely lies on new rows. “Guessing” always "
        f"answers {guessed}: a useful model does clearly better."
        + (" Scores about a class are averaged over the classes." if averaged else ""),
        Table(
            ["Score", *(name for name, _ in models), *["Likely"] * alone, "Guessing"],
            rows,
            "scores single" if alone else "scores",
        ),
        wide=True,
    )
