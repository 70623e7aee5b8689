"""Which features a model leans on, and how its answer follows each."""

from collections.abc import Callable, Iterator
from datetime import datetime

from core.explain.results import Dependence
from service.models.schemas import Model
from service.reports.blocks import Figure, Panels, first_of
from service.reports.charts import Axis, Bar, Bars, Plot, Series
from service.wording import number, percent, quoted, shortened

_FEATURES, _PANELS, _CURVES, _CATEGORIES = 12, 6, 4, 7


def driver_figures(model: Model) -> Iterator[Figure]:
    if any(each.value > 0 for each in model.importance):
        yield _importance(model)
    if shown := [each for each in model.dependence if each.values and each.curves][:_PANELS]:
        yield _dependence(model, shown)


def _importance(model: Model) -> Figure:
    shown = [each for each in model.importance[:_FEATURES] if each.value > 0]
    bars = [
        Bar(it.feature, it.value, it.low, it.high, number(it.value, 4), muted=unsure)
        for it in shown
        for unsure in [it.low is not None and it.low <= 0]
    ]
    loss = "the Brier score" if model.classes else "the typical error"
    ranges = " The thin line is the likely range; a grey bar may be chance."
    return Figure(
        "The columns that matter",
        f"How much worse {loss} gets when one column is shuffled. Columns that say the same thing "
        "share the credit."
        + (ranges if shown[0].low is not None else "")
        + first_of(len(shown), len(model.features), "that matter most"),
        Bars(bars),
        wide=True,
    )


def _dependence(model: Model, shown: list[Dependence]) -> Figure:
    """The panels share one scale, so that a small effect looks small."""
    means = [mean for each in shown for curve in each.curves for mean in curve.means]
    axis = Axis.shares("", [0, *means]) if model.classes else Axis.over("", means)
    label = shown[0].curves[0].label
    if len(model.classes or []) > 2:
        answer = "probability of the classes that move most"
    else:
        answer = "prediction" if label is None else f"probability of {quoted(label)}"
    colours: dict[str, int] = {}
    written = percent if model.classes else number
    panels = [
        (
            shortened(each.feature, 60) + (f" ({each.part})" if each.part else ""),
            _by_category(each, written, axis, len(model.classes or []) > 2)
            if each.type == "category"
            else _by_value(each, axis, colours),
        )
        for each in shown
    ]
    return Figure(
        "How the answer follows each column",
        f"The model's average {answer} as one column changes and the others stay as they are. "
        "This is what the model does; it does not show that the column is a cause.",
        Panels(panels),
        wide=True,
    )


def _by_category(
    dependence: Dependence, written: Callable[[float], str], axis: Axis, named: bool
) -> Bars:
    """Of one curve: the class that moves most, which is `named` if there are many."""
    curve = max(dependence.curves, key=lambda curve: max(curve.means) - min(curve.means))
    pairs = zip(dependence.values[:_CATEGORIES], curve.means, strict=False)
    bars = [Bar(shortened(value, 30), mean, text=written(mean)) for value, mean in pairs]
    heading = "Commonest" if dependence.values[_CATEGORIES:] else ""
    about = f"Probability of {quoted(curve.label)}" if named and curve.label is not None else ""
    head = (heading, about) if heading or about else ()
    return Bars(bars, dots=curve.label is None, head=head, scale=axis)


def _by_value(dependence: Dependence, axis: Axis, colours: dict[str, int]) -> Plot:
    """A class has one colour in all panels."""
    if dependence.type == "date":
        days = [datetime.fromisoformat(str(value)) for value in dependence.values]
        xs = [(day - days[0]).total_seconds() for day in days]
        ends = [(xs[at], f"{days[at]:%Y-%m-%d}") for at in (0, -1)]
        x = Axis("", -xs[-1] / 12, xs[-1] * 13 / 12 or 1, ends)
    else:
        xs = [float(value) for value in dependence.values]
        x = Axis.over("", xs, whole=all(each.is_integer() for each in xs))
    moving = sorted(dependence.curves, key=lambda curve: min(curve.means) - max(curve.means))
    series = []
    for curve in moving[:_CURVES]:
        name = "" if curve.label is None else shortened(curve.label)
        points = list(zip(xs, curve.means, strict=False))
        series.append(Series(name, points, colour=colours.setdefault(name, len(colours))))
    return Plot(x, axis, series)
