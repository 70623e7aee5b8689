"""The geometry of charts. Positions are percentages, so a chart stretches and its text does not."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

Point = tuple[float, float]
_MOST_POINTS = 600
_UNITS = ((1e9, "bn"), (1e6, "M"), (1e3, "k"))


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @classmethod
    def over(cls, title: str, values: Iterable[float], whole: bool = False) -> Self:
        """Wide enough for the values, with two to five ticks at round numbers."""
        known = [value for value in values if abs(value) < 1e300] or [0.0]
        low, high = min(known), max(known)
        if high - low <= max(1e-9 * abs(high), 1e-300):
            low, high = low - (abs(low) / 10 or 1), high + (abs(high) / 10 or 1)
        power = 10.0 ** math.floor(math.log10((high - low) / 5))
        step = next(power * by for by in (1, 2, 5, 10, 20) if (high - low) / (power * by) < 5)
        step = max(step, whole)
        room = (high - low) / 30
        low, high = low and low - room, high and high + room  # an end at zero stays there
        at = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return cls(title, low, high, list(zip(at, _tick_labels(at, step), strict=True)))

    @classmethod
    def shares(cls, title: str, values: Iterable[float] = ()) -> Self:
        """In percent: over the values or, without any, from 0% to 100%."""
        if not (scaled := [100 * value for value in values]):
            return cls(title, 0, 1, [(part / 4, f"{part / 4:.0%}") for part in range(5)])
        axis = cls.over(title, scaled)
        ticks = [(at / 100, f"{label}%") for at, label in axis.ticks]
        return cls(title, axis.low / 100, axis.high / 100, ticks)

    def place(self, value: float) -> float:
        """How far along the axis the value lies, from 0 to 100."""
        return round(100 * min(max((value - self.low) / (self.high - self.low), 0), 1), 2)


def _tick_labels(ticks: list[float], step: float) -> list[str]:
    largest = max(map(abs, ticks), default=0)
    if largest >= 1e13 or step < 1e-5:
        return [f"{tick:.10g}" for tick in ticks]
    short = ((size, unit) for size, unit in _UNITS if largest >= 10 * size and step >= size / 10)
    size, unit = next(short, (1, ""))
    decimals = max(-math.floor(math.log10(step / size) + 1e-9), 0)
    return [f"{tick / size:.{decimals}f}{unit}" if tick else "0" for tick in ticks]


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point]
    style: Literal["line", "dots", "marked", "guide", "area", "wash"] = "line"
    """`marked` has both, a `guide` is dashed, and an `area` or a paler `wash` is filled."""
    colour: int | None = None
    """By default, by its place among the series."""
    sizes: Sequence[float] = ()
    """For each dot, the share of rows that it holds."""

    def radius(self, at: int) -> float:
        return round(2 + 6 * abs(self.sizes[at]) ** 0.5, 1) if self.sizes[at:] else 3


@dataclass(frozen=True)
class Plot:
    x: Axis
    y: Axis
    series: Sequence[Series]

    @classmethod
    def of(cls, x: str | Axis, y: str | Axis, *series: Series) -> Self:
        """An axis that is given by its title alone is fitted to the points."""
        xs, ys = ([point[side] for each in series for point in each.points] for side in (0, 1))
        whole = all(isinstance(each, int) for each in xs)
        return cls(
            Axis.over(x, xs, whole) if isinstance(x, str) else x,
            Axis.over(y, ys) if isinstance(y, str) else y,
            [each for each in series if each.points],
        )

    def placed(self, series: Series) -> list[Point]:
        """From the top left corner, as SVG counts. A long series is thinned, but for its end."""
        step = math.ceil(len(series.points) / _MOST_POINTS) or 1
        drawn = [*series.points[:-1:step], *series.points[-1:]]
        return [(self.x.place(x), round(100 - self.y.place(y), 2)) for x, y in drawn]


class Bar(NamedTuple):
    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    text: str = ""
    """What is written beside it."""
    note: str = ""
    muted: bool = False


@dataclass(frozen=True)
class Bars:
    """A row for each value, with its interval if it has one: a bar from zero, or else a dot."""

    rows: Sequence[Bar]
    dots: bool = False
    guide: float | None = None
    """Where a dashed line crosses all rows."""
    head: Sequence[str] = ()
    scale: Axis | None = None
    """By default, one that fits the rows."""

    @property
    def axis(self) -> Axis:
        ends = [end for row in self.rows for end in (row.value, row.low, row.high)]
        ends += [self.guide, None if self.dots else 0.0]
        return self.scale or Axis.over("", (end for end in ends if end is not None))
