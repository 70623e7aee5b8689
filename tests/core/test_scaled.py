import numpy as np
import pytest
from sklearn.preprocessing import StandardScaler

from core.data.scaled import FARTHEST, Scaling
from core.errors import CorruptModel, OutOfTime
from core.run import Run
from core.saved import Saved, pack, unpack
from tests.core.support import data_of


def test_numbers_are_standardised_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(5, 3, (50_000, 4)), rng.integers(4, size=50_000)
    x[rng.random(x.shape) < 0.1] = np.nan
    data = data_of(x, x[:, 0] > 5, weights=weights)
    expected = np.nan_to_num(StandardScaler().fit(x, sample_weight=weights).transform(x))
    scaling, some = Scaling.of(data), rng.permutation(50_000)[:40_000]
    np.testing.assert_allclose(scaling.rows(data).numbers, expected, atol=1e-6)
    np.testing.assert_allclose(scaling.rows(data, some).numbers, expected[some], atol=1e-6)
    np.testing.assert_array_equal(scaling.inputs(data.dense()).numbers, scaling.rows(data).numbers)


def test_categories_stay_codes_and_unknown_has_its_own():
    data = data_of([[0, 1, 2], [np.nan, 3, 0], [1, 2, np.nan]], [0, 1, 0], categories=[2, 0, 3])
    scaling = Scaling.of(data)
    assert scaling.counts.tolist() == [2, 3]
    assert scaling.rows(data).codes.tolist() == [[0, 2], [2, 0], [1, 3]]


@pytest.mark.parametrize(("shift", "unit"), [(0, 1e-290), (0, 1.7e308), (1e15, 1), (-1e9, 1e-3)])
def test_any_scale_gives_the_same_rows_and_target(shift, unit):
    plain = np.array([-1.0, 1, 1, 0, 1, 1, 1, 0])
    x = shift + unit * plain
    data = data_of(x[:, None], x, classes=0)
    scaling, expected = Scaling.of(data), (plain - plain.mean()) / plain.std()
    np.testing.assert_allclose(scaling.rows(data).numbers[:, 0], expected, atol=1e-3)
    np.testing.assert_allclose(scaling.scale_target(x), expected, atol=1e-3)
    np.testing.assert_allclose(scaling.unscale_target(expected), x, atol=1e-3 * unit, rtol=0)


def test_constant_and_empty_columns_are_zero_and_absurd_values_are_bounded():
    x = [[0.1, np.nan, 0], [0.1, np.nan, 1e-9], [1e308, 5, -1e308]]
    data = data_of(x, [7, 7, 1e308], classes=0, weights=[3, 3, 0])
    scaling = Scaling.of(data)
    assert scaling.rows(data).numbers.tolist() == [[0, 0, -1], [0, 0, 1], [0, 0, -FARTHEST]]
    assert scaling.scale_target(data.y).tolist() == [0, 0, 0]
    assert scaling.unscale_target(np.array([0.3])).tolist() == [7]


def test_a_deadline_stops_the_scaling():
    data = data_of([[1], [3]], [0, 1])
    with pytest.raises(OutOfTime):
        Scaling.of(data, Run(deadline=0))
    with pytest.raises(OutOfTime):
        Scaling.of(data).rows(data, run=Run(deadline=0))


@pytest.mark.parametrize("name", ["input_moments", "target_moments"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -1, 1e-320])
def test_an_impossible_deviation_is_refused_on_load(name, value):
    data = data_of([[1], [3]], [10, 20], classes=0)
    saved = unpack(pack(Saved(Scaling.of(data).arrays())))
    assert Scaling.load(saved, data.shape).target.tolist() == [15, 5]
    saved.arrays[name][1] = value
    with pytest.raises(CorruptModel):
        Scaling.load(saved, data.shape)
