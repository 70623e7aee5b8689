"""The vectorising `exp` against NumPy's in double precision."""

import numpy as np
import pytest
from numba import njit

from core.compiled.maths import exp


@pytest.fixture(
    scope="module", params=[False, {"reassoc", "nsz", "contract"}], ids=["strict", "loose"]
)
def exp_of(request):
    @njit(fastmath=request.param)
    def each(values):
        results = np.empty_like(values)
        for i in range(len(values)):
            results[i] = exp(values[i])
        return results

    return lambda values: each(np.asarray(values, np.float32))


def test_the_relative_error_is_under_3e_7(exp_of):
    x = np.append(np.linspace(-87, 87, 2_000_001), np.linspace(-1, 1, 200_001)).astype(np.float32)
    assert np.abs(exp_of(x) / np.exp(x.astype(np.float64)) - 1).max() < 3e-7
    assert exp_of([0])[0] == 1


def test_extremes_saturate_and_nan_stays(exp_of):
    np.testing.assert_array_equal(
        exp_of([-np.inf, -1e30, -88, 88, 1e30, np.inf, np.nan]),
        [*exp_of([-87] * 3), *exp_of([87] * 3), np.nan],
    )


def test_a_value_does_not_depend_on_its_place_in_the_loop(exp_of):
    x = np.random.default_rng(0).normal(scale=10, size=300)
    np.testing.assert_array_equal(exp_of(x), [exp_of([each])[0] for each in x])
