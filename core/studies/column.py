"""The bootstrap of a column's statistic. Its cost does not grow with rows times replicates."""

import math
import sys
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from core.arrays import Floats, finite
from core.data.table import Roles, usable_rows
from core.data.units import Units
from core.errors import InvalidInput
from core.run import Run
from core.studies.bca import Replicated
from core.studies.resampling import Resample, choose, described, links_of, too_few_units, units_of
from core.studies.results import ColumnBootstrap, Statistic

_Measure = Callable[[Floats], Floats]
"""A statistic for each line of `[replicate, unit]`: how often each unit counts."""

_MOST_UNITS = 5000
_CELLS_AT_ONCE = 1 << 19
_BANDS = 128
_FEWEST_BEYOND = 10
_LARGEST_EXPONENT = math.log(sys.float_info.max)


def bootstrap_column(
    table: pa.Table,
    roles: Roles,
    statistic: Statistic,
    run: Run,
    resample: Resample | None = None,
    replicates: int = 5000,
    level: float = 0.95,
    quantile: float = 0.5,
) -> ColumnBootstrap:
    """The column is `roles.target`. The others only tell how rows depend on each other."""
    table, weights, left_out = usable_rows(table, roles)
    run.warnings += [each.model_copy(update={"code": "missing_values"}) for each in left_out]
    how, reason = choose(table, roles, resample)
    if table.num_rows < 2:
        raise too_few_units(how)
    units = units_of(how, links_of(table, how), weights)
    drawn, values = (
        units.bundled(_MOST_UNITS, run.rng()),
        table[roles.target].to_numpy().astype(np.float64),
    )
    if statistic in ("median", "quantile"):
        measure = _quantile(values, drawn, quantile)
        if len(values) * min(quantile, 1 - quantile) < _FEWEST_BEYOND:
            message = f"Fewer than {_FEWEST_BEYOND} rows lie beyond this quantile"
            run.warn("thin_tail", f"{message}, so its interval may be too narrow.")
    else:
        measure = _moment(values, drawn, statistic == "std")

    found = _measured(measure, drawn, replicates, run)
    if not math.isfinite(found.estimate):
        raise InvalidInput(
            "overflow", f"The {statistic} of {roles.target!r} is too large a number."
        )
    possible = (0, math.inf) if statistic == "std" else (values.min(), values.max())
    ends = found.interval(units, level, run).clip(*possible)
    if statistic == "exp_mean":
        require_exponent(roles.target, found.estimate, found.estimate)
        with np.errstate(over="ignore"):
            ends = np.exp(ends)
            found = Replicated(float(np.exp(found.estimate)), *map(np.exp, found[1:]))
    bias, variance, low, high = finite(np.append(found.moments(units), ends))
    if variance is None:
        run.warn("overflow", "Figures that are too large for a number are null.")
    return ColumnBootstrap(
        column=roles.target,
        statistic=statistic,
        estimate=found.estimate,
        bias=bias,
        variance=variance,
        low=low,
        high=high,
        level=level,
        replicates=replicates,
        rows=len(values),
        resampled=described(how, units, reason),
    )


def require_exponent(column: str, least: float, most: float) -> None:
    """Refuse `exp_mean` for a mean that is known to lie from `least` to `most`."""
    if least > _LARGEST_EXPONENT or most < -_LARGEST_EXPONENT:
        raise InvalidInput(
            "overflow",
            f"exp_mean needs a mean from -{_LARGEST_EXPONENT:.1f} to {_LARGEST_EXPONENT:.1f}, or "
            f"the result does not fit in a number; that of {column!r} is outside. Use mean: the "
            "exp of its interval is the interval of exp_mean.",
        )


def _measured(measure: _Measure, units: Units, replicates: int, run: Run) -> Replicated:
    size = _CELLS_AT_ONCE // _MOST_UNITS
    draws, omissions = range(0, replicates, size), range(0, units.count, size)
    count = len(draws) + len(omissions)
    parts = run.split([1] * count, ["resampling"] * count)

    def of_part(index: int) -> Floats:
        if index < len(draws):
            counts = units.draw(min(size, replicates - draws[index]), parts[index].rng())
        else:
            first = omissions[index - len(draws)]
            counts = 1 - np.eye(min(size, units.count - first), units.count, first)
        parts[index].report(1.0)
        return measure(counts)

    drawn, jackknife = np.split(np.concatenate(run.map(of_part, range(count))), [replicates])
    estimate = float(measure(np.ones((1, units.count)))[0])
    return Replicated(estimate, drawn[~np.isnan(drawn)], jackknife)  # one row has no deviation


def _moment(values: Floats, units: Units, deviation: bool) -> _Measure:
    """From each unit's sums, taken about a middle value and in a unit in which none overflows."""
    middle = np.quantile(values, 0.5, method="lower")
    halves = values / 2 - middle / 2
    scale = np.abs(halves).max() or 1.0
    sums = np.array([np.bincount(units.of_row, (halves / scale) ** power) for power in range(3)])

    def measure(counts: Floats) -> Floats:
        rows, first, second = sums @ counts.T
        with np.errstate(all="ignore"):
            if deviation:
                variance = np.maximum(second - first**2 / rows, 0) / (rows - 1)
                return np.asarray(2 * (scale * np.sqrt(variance)))
            return np.asarray(2 * (middle / 2 + scale * (first / rows)))

    return measure


def _quantile(values: Floats, units: Units, share: float) -> _Measure:
    """As NumPy interpolates it. Each unit's rows are counted by band, and one band is searched."""
    order, width = values.argsort(), max(-(-len(values) // _BANDS), 64)
    bands, ascending = -(-len(values) // width), values[order]
    owners = units.of_row[order]
    cells = np.bincount(owners * bands + np.arange(len(values)) // width, None, units.count * bands)
    by_band = cells.reshape(units.count, bands).astype(np.float64)
    owners = np.pad(owners, (0, bands * width - len(values))).reshape(bands, width)

    def measure(counts: Floats) -> Floats:
        lines = np.arange(len(counts))
        before = np.pad((counts @ by_band).cumsum(axis=1), ((0, 0), (1, 0)))

        def at(rank: Floats) -> Floats:
            band = (before[:, 1:] > rank[:, None]).argmax(axis=1)
            within = np.take_along_axis(counts, owners[band], axis=1).cumsum(axis=1)
            place = (within > (rank - before[lines, band])[:, None]).argmax(axis=1)
            return np.asarray(ascending[band * width + place])

        rank = share * (before[:, -1] - 1)
        below, above, part = at(np.floor(rank)), at(np.ceil(rank)), rank % 1
        return np.asarray(np.clip(below * (1 - part) + above * part, below, above))

    return measure
