"""The bootstrap of a learner's predictions: how far they would move with other training rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from core.arrays import Floats, finite
from core.assess.folds import forget_unseen
from core.assess.labels import require_classes
from core.data.rows import Row, encode_rows
from core.data.table import Roles, encode_table, usable_rows
from core.errors import FityardError, InvalidInput, Notice
from core.learner import Learner, outputs_of
from core.run import Run
from core.studies.bca import Replicated
from core.studies.resampling import Resample, choose, described, links_of, units_of
from core.studies.results import PredictionBootstrap
from core.studies.thinning import thinned

USUAL_ROWS = 20_000
_JACKKNIFE_FITS = 20
_MOST_SHIFT = 0.25
"""A tree's one fit is as chancy as any replicate, so a larger correction for bias is noise."""
_MOST_FAILURES = 0.1
_MOST_ROW_WARNINGS = 20


def bootstrap_predictions(
    table: pa.Table,
    roles: Roles,
    learner: Learner,
    rows: Sequence[Row],
    run: Run,
    resample: Resample | None = None,
    replicates: int = 200,
    level: float = 0.95,
    max_rows: int | None = None,
) -> PredictionBootstrap:
    """A classifier's figures are of the probability of the class that it finds likeliest."""
    table, _, left_out = usable_rows(table, roles)
    schema, data, _ = encode_table(table, roles)
    require_classes(schema.target, len(schema.classes))
    encoded = encode_rows(schema, rows)
    inputs, notices = encoded.inputs, encoded.warnings
    run.warnings += left_out + [
        Notice(code=each.code, column=each.column, message=f"rows[{index}]: {each.message}")
        for index in sorted(notices)[:_MOST_ROW_WARNINGS]
        for each in notices[index]
    ]
    how, reason = choose(table, roles, resample)
    data = replace(data, links=links_of(table, how))
    data = thinned(data, max_rows, USUAL_ROWS, run, "a model of all rows will vary less than this")
    forget_unseen(inputs, data)
    units = units_of(how, data.links, data.weights)
    bundles = units.bundled(_JACKKNIFE_FITS, run.rng())

    count = replicates + bundles.count
    first, *parts = run.split([1] * (1 + count), ["fitting"] + ["resampling"] * count)
    model = learner.fit(data, first)
    outputs = schema.clip(outputs_of(model, inputs))
    chosen = np.arange(len(rows)), outputs.argmax(axis=1)
    faults: dict[int, FityardError] = {}

    def refit(index: int) -> Floats:
        drawing, fitting = replace(parts[index], threads=1, warnings=[]).split([0, 1])
        if index < replicates:
            weights = data.weights * units.draw(1, drawing.rng())[0][units.of_row]
        else:
            weights = data.weights * (bundles.of_row != index - replicates)
        try:
            refitted = learner.fit(data.reweighted(weights), fitting)
        except InvalidInput as fault:
            faults[index] = fault
            return np.full(len(rows), np.nan)
        return np.asarray(schema.clip(outputs_of(refitted, inputs))[chosen])

    found = np.array(run.map(refit, range(count)))
    if faults:
        _tolerate(faults, count, run)
    fitted = ~np.isin(np.arange(count), list(faults))
    drawn, jackknife = (found[each][fitted[each]] for each in np.s_[:replicates, replicates:])
    estimates = outputs[chosen].tolist()
    by_row = [Replicated(*each) for each in zip(estimates, drawn.T, jackknife.T, strict=True)]
    ends = np.array([each.interval(units, level, run, _MOST_SHIFT) for each in by_row]).T
    low, high = map(finite, ends.clip(0, 1) if schema.classes else schema.clip(ends))
    bias, variance = map(finite, np.transpose([each.moments(units) for each in by_row]))
    return PredictionBootstrap(
        target=schema.target,
        learner=learner.model_dump(mode="json", by_alias=True),
        labels=[schema.classes[each] for each in chosen[1]] if schema.classes else None,
        estimate=estimates,
        bias=bias,
        variance=variance,
        low=low,
        high=high,
        level=level,
        replicates=len(drawn),
        rows=data.rows,
        resampled=described(how, units, reason),
    )


def _tolerate(faults: dict[int, FityardError], fits: int, run: Run) -> None:
    first = faults[min(faults)]
    message = (
        f"{len(faults):,} of {fits:,} fits to resampled rows failed. The first: {first.detail}"
    )
    if len(faults) > _MOST_FAILURES * fits:
        raise InvalidInput(first.code, message)
    run.warn("failed_replicates", message)
