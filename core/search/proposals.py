"""Which candidates each preset wants screened next. They come in waves.

A wave depends only on how the earlier ones did when screened, so it is the same however the
trials were spread over rounds and workers.
"""

import numpy as np

from core.arrays import Floats
from core.learner import Learner
from core.search.history import History, Record
from core.search.portfolio import Entry, portfolio
from core.search.presets import Auto, Tune, names_of
from core.search.selection import Selection
from core.search.tuning import Settings

_NEAR = 1.1
"""A candidate did well if it is in the blend, or its loss is within this factor of the best."""
_WORTHWHILE = 2.0
"""A wave must lower the blend's loss by this many rows' worth for another to follow."""
_LIKELY_GAIN = 0.25
"""The most that a wave is expected to take off the loss."""
_REACHES = (0.2, 0.1)


def proposals(history: History) -> tuple[list[Entry], bool]:
    """Candidates that are yet to be tried, and whether some were spared as nothing improved."""
    preset = history.search.preset
    if isinstance(preset, Auto):
        return _auto(history)
    if isinstance(preset, Tune):
        return _untried(history, _tune(preset, history)), False
    learners = preset.learners_for(history.search.prepared.data.shape.task)
    return _untried(history, list(map(Entry, names_of(learners), learners))), False


def _untried(history: History, entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.name not in history.by_name]


def _screened(history: History, entries: list[Entry]) -> tuple[list[Record], Selection | None]:
    names = {entry.name for entry in entries}
    found = [s for s in history.by_name.values() if s.name in names and s.finished("screen")]
    return found, history.selection(found, history.search.screening) if found else None


def _tune(preset: Tune, history: History) -> list[Entry]:
    search, settings = history.search, Settings(preset.learner, preset.space)
    task, rng = search.prepared.data.shape.task, search.rng("tuning")
    entries = [Entry(f"{preset.learner.algorithm} as given", preset.learner)]
    points: dict[str, Floats] = {}

    def add(near: Floats, reach: float) -> None:
        taken: list[Learner] = [entry.learner for entry in entries]
        if found := settings.fresh(near, reach, taken, task, rng):
            name = f"{preset.learner.algorithm} {len(entries)}"
            points[name] = found[0]
            entries.append(Entry(name, found[1]))

    nearby = (preset.trials - 1) // 4
    for point in settings.hypercube(preset.trials - 1 - nearby * len(_REACHES), rng):
        add(point, 0.0)
    for reach in _REACHES:
        if _untried(history, entries):
            break
        found, selection = _screened(history, entries[1:])
        if selection:
            best = [found[at].name for at in selection.losses().argsort(kind="stable")[:3]]
            for at in range(nearby):
                add(points[best[at % len(best)]], reach)
    return entries


def _auto(history: History) -> tuple[list[Entry], bool]:
    prepared = history.search.prepared
    data, never_negative = prepared.data, bool(prepared.data.y.min() >= 0)
    entries, *later = portfolio(data.shape, data.rows, never_negative, prepared.metric)
    before = np.inf
    for wave in later:
        if untried := _untried(history, entries):
            return untried, False
        found, selection = _screened(history, entries)
        if not selection:
            return [], False
        weights, losses, every = selection.choose(), selection.losses(), selection.everywhere
        loss = selection.loss(selection.outputs(weights, every), every)
        row = (1 if data.shape.classes else loss) / len(every)
        if not min(before - loss, loss * _LIKELY_GAIN) > _WORTHWHILE * row:
            return [], True
        before = loss
        did_well = (weights > 0) | (losses <= _NEAR * losses.min())
        names = {each.name for each, well in zip(found, did_well, strict=True) if well}
        entries += [entry for entry in wave if entry.after in names]
    return _untried(history, entries), False
