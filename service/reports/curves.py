"""How a model did on held-out rows, as plots: its ranking, its probabilities, its errors."""

from collections.abc import Iterator, Sequence

from core.assess.charts import AtThreshold, Charts, Lift, Reliability, Residuals, Roc
from core.data.schema import Label
from service.reports.blocks import Figure, Table
from service.reports.charts import Axis, Plot, Point, Series
from service.reports.confusion import confusion_figures
from service.wording import number, percent, quoted

_DIAGONAL = [(0.0, 0.0), (1.0, 1.0)]
_FIFTH = 0.2
_LISTED_PERCENTS = (2, 5, 10, 20, 30, 50, 70, 90)


def held_out_figures(
    charts: Charts, classes: Sequence[Label] | None, positive: Label | None
) -> Iterator[Figure]:
    """Whichever of the charts there are figures for."""
    name = "" if positive is None else quoted(positive)
    yield from confusion_figures(charts.confusion, classes)
    if charts.reliability:
        yield _reliability(charts.reliability, name)
    if charts.roc:
        yield _roc(charts.roc, name)
    if charts.lift:
        yield _lift(charts.lift, name)
    if charts.thresholds:
        yield _thresholds(charts.thresholds, name)
        yield _some_thresholds(charts.thresholds, name)
    if charts.residuals:
        yield from _residuals(charts.residuals)


def _points(xs: list[float], ys: list[float]) -> list[Point]:
    return list(zip(xs, ys, strict=False))


def _reliability(bins: Reliability, name: str) -> Figure:
    subject, outcome = (name, f"Share that were {name}") if name else ("its answer", "Share right")
    return Figure(
        "Can its probabilities be trusted?",
        f"Rows are grouped by the probability that the model gave to {subject}. On the dashed "
        "line, a claim of 70% came true 70% of the time; below it, the model claimed too much. "
        "A small dot holds few rows, and may stray by chance.",
        Plot.of(
            Axis.shares("Probability given"),
            Axis.shares(outcome),
            Series("The model", _points(bins.predicted, bins.observed), "dots", sizes=bins.share),
            Series("Perfect", _DIAGONAL, "guide"),
        ),
    )


def _roc(roc: Roc, name: str) -> Figure:
    return Figure(
        "Finds against false alarms (ROC)",
        f"Flagging more rows finds more of those that are {name}, and raises more false alarms. "
        "The nearer the curve comes to the top left corner, the better.",
        Plot.of(
            Axis.shares("Other rows flagged by mistake"),
            Axis.shares(f"{name} rows found"),
            Series("The model", _points(roc.false_positive_rate, roc.true_positive_rate)),
            Series("Guessing", _DIAGONAL, "guide"),
        ),
    )


def _lift(lift: Lift, name: str) -> Figure:
    points = [(0.0, 0.0), *_points(lift.share, lift.captured)]
    share, found = min(points, key=lambda point: abs(point[0] - _FIFTH))
    return Figure(
        "Taking the likeliest rows first (lift)",
        f"Sort the rows by their probability of {name}, and work down the list. The first "
        f"{share:.0%} of the list holds {percent(found)} of all that are {name}.",
        Plot.of(
            Axis.shares("Share of the list taken"),
            Axis.shares(f"{name} rows found"),
            Series("The model", points),
            Series("In random order", _DIAGONAL, "guide"),
        ),
    )


def _thresholds(steps: list[AtThreshold], name: str) -> Figure:
    right = [(it.threshold, it.precision) for it in steps if it.precision is not None]
    return Figure(
        "Where to draw the line (thresholds)",
        f"Suppose that a row is flagged as {name} once its probability reaches a threshold. A low "
        "one finds more; a high one is right more often. A prediction's request can set it.",
        Plot.of(
            Axis.shares("Threshold"),
            Axis.shares(""),
            Series("Found (recall)", [(it.threshold, it.recall) for it in steps]),
            Series("Right when flagged (precision)", right),
            Series("Rows flagged", [(it.threshold, it.flagged) for it in steps]),
        ),
    )


def _some_thresholds(steps: list[AtThreshold], name: str) -> Figure:
    rows = [
        [f"{it.threshold:.0%}", *map(percent, (it.flagged, it.recall, it.precision))]
        for it in steps
        if round(100 * it.threshold) in _LISTED_PERCENTS
    ]
    return Figure(
        "Some thresholds in numbers",
        f"Choose by what costs more: missing a row that is {name}, or a false alarm.",
        Table(["Threshold", "Rows flagged", "Found", "Right when flagged"], rows),
    )


def _residuals(residuals: Residuals) -> Iterator[Figure]:
    if len(bands := residuals.by_prediction) > 1:

        def line(quantile: str) -> list[Point]:
            return [(band.predicted, getattr(band, quantile)) for band in bands]

        yield Figure(
            "Where it errs (residuals)",
            "The error is the true value less the prediction. Where the line leaves zero, the "
            "model is too low (above zero) or too high; where the bands widen, it is less exact.",
            Plot.of(
                "Prediction",
                "Error",
                Series("The middle row", line("p50"), "marked"),
                Series("Half of the rows", line("p25") + line("p75")[::-1], "area"),
                Series("Nine in ten", line("p05") + line("p95")[::-1], "wash"),
                Series("", [(bands[0].predicted, 0), (bands[-1].predicted, 0)], "guide"),
            ),
        )
    edges, heights = residuals.edges, [0.0, *residuals.shares, 0.0]
    steps = zip(edges, heights, heights[1:], strict=False)
    outline = [(edge, height) for edge, *both in steps for height in both]
    yield Figure(
        "How large its errors are",
        "A narrow heap around zero is good. The outermost bars take in the extremes. On average "
        f"the predictions were {number(abs(residuals.mean))} too "
        f"{'low' if residuals.mean > 0 else 'high'}.",
        Plot.of(
            "True value less prediction",
            Axis.shares("Share of rows", heights),
            Series("", outline, "area"),
            Series("", [(0, 0), (0, max(heights))], "guide"),
        ),
    )
