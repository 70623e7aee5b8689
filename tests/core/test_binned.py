"""The binned view, against what its bins must mean."""

import numpy as np
import pytest

from core.data.binned import MAX_BINS, as_categories, binned_view
from core.run import Run
from tests.core.support import data_of


def view_of(column, bins=MAX_BINS, **options):
    data = data_of(np.asarray(column)[:, None], np.zeros(len(column)), classes=0, **options)
    return binned_view(data, Run(), bins)


@pytest.mark.parametrize("distinct", [1, 2, 17, 255, 256, 3000])
@pytest.mark.parametrize("bins", [2, 5, 255])
def test_every_value_lies_in_its_bin(distinct, bins):
    rng = np.random.default_rng(distinct)
    column = rng.choice(np.append(rng.normal(size=distinct), np.nan), 5000)
    view, known = view_of(column, bins), ~np.isnan(column)
    found = view.by_input[0]
    assert np.array_equal(found == 0, ~known)
    assert np.all(view.least[0, found[known]] <= column[known])
    assert np.all(column[known] <= view.greatest[0, found[known]])
    assert view.sizes[0] == found.max() == min(bins, len(np.unique(column[known])))
    assert np.array_equal(view.by_row.T, view.by_input)


def test_a_very_common_value_wastes_no_bins():
    counts = np.bincount(view_of(np.r_[np.zeros(9000), np.arange(1, 901)], bins=10).by_input[0])
    assert counts.tolist() == [0, 9000] + [100] * 9


def test_a_weight_counts_as_that_many_rows():
    rng = np.random.default_rng(0)
    column, weights = rng.normal(size=2000), rng.integers(4, size=2000)
    weighted, repeated = view_of(column, weights=weights), view_of(column.repeat(weights))
    np.testing.assert_array_equal(weighted.greatest, repeated.greatest)


def test_the_rarest_of_many_categories_share_a_bin():
    column = np.r_[np.arange(1000), np.arange(746, 1000), np.nan]
    view = view_of(column, categories=[1000])
    assert view.groups.tolist() == [255] * 746 + list(range(1, 255))
    assert view.by_input[0].tolist() == [*view.groups[column[:-1].astype(int)], 0]


def test_members_share_one_view():
    data = data_of([[1.0, 0], [np.nan, 1], [3.0, 2]], [0, 1, 0], categories=[0, 3])
    member = data.reweighted(np.array([0.0, 2, 1]))
    assert binned_view(member, Run()) is binned_view(data, Run())
    coded = as_categories(member, Run(), bins=5)
    np.testing.assert_array_equal(coded.dense(), [[0, np.nan, 1], [0, 1, 2]])
    assert (coded.shape.categories, coded.weights.tolist()) == ((2, 3), [0, 2, 1])
