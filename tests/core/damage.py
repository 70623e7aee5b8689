"""Seeded ways to damage a saved model."""

import copy

import numpy as np

from core.saved import pack, unpack

_NUMBERS = [-1, 0, 1, 2, 99, 2**15, 2**30, -(2**31), 2**62]
_FLOATS = [*_NUMBERS, 0.5, np.nan, np.inf, -np.inf, 1e-320, 1e38, 1e308, -1e308]
_VALUES = [None, True, "", "auto", [], {}, [[]], [1, 2], *_NUMBERS, 0.5, 1e308, 1e-320]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def every_part(saved):
    return [saved, *(each for part in saved.parts for each in every_part(part))]


def places(value):
    """Every container within a JSON value, with each of its keys."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    return [place for key in keys for place in [(value, key), *places(value[key])]]


def in_bytes(packed, rng):
    at = rng.integers(len(packed))
    ending = pick(rng, [b"", packed[at + 1 :], packed[at + 1 :], packed[at:], packed[at + 9 :]])
    return packed[:at] + rng.bytes(1) + ending, f"at byte {at}"


def in_arrays(packed, rng):
    saved = unpack(packed)
    arrays, name = pick(rng, [(p.arrays, name) for p in every_part(saved) for name in p.arrays])
    array, how = arrays[name], rng.integers(8)
    value = pick(rng, _FLOATS if array.dtype.kind == "f" else _NUMBERS)
    with np.errstate(all="ignore"):
        value = np.array(value).astype(array.dtype)
    if how == 0 or not array.size or not array.ndim:
        arrays[name] = np.full([side + rng.integers(2) for side in array.shape], value)
    elif how == 1:
        axis = rng.integers(array.ndim)
        arrays[name] = array.take(range(pick(rng, [0, array.shape[axis] - 1])), axis)
    elif how == 2:
        rng.shuffle(array.reshape(-1))
    elif how == 3:
        array.flat[rng.integers(array.size)] = pick(rng, array.ravel())
    else:
        array.flat[pick(rng, [0, -1, *rng.integers(array.size, size=3)])] = value
    return pack(saved), f"{name}, way {how}, {value}"


def in_values(packed, rng):
    saved = unpack(packed)
    part = pick(rng, [each for each in every_part(saved) if each.values or each.parts])
    found = places(part.values)
    told = one_of(found, rng) if found and rng.random() < 0.9 else in_parts(part.parts, rng)
    return pack(saved), told


def in_parts(parts, rng):
    parts[:] = [pick(rng, parts) for _ in range(len(parts) + rng.integers(-1, 2)) if parts]
    return "parts drawn again"


def one_of(found, rng):
    """Drop, double or replace the value at one of these places."""
    (holder, key), how = pick(rng, found), rng.integers(8)
    if how == 0:
        del holder[key]
    elif how == 1 and isinstance(holder, list):
        holder.append(holder[key])
    else:
        holder[key] = copy.deepcopy(pick(rng, _VALUES))
    return f"{key}, way {how}, now {holder}"[:300]
