import numpy as np
import pytest

from core.learners.ensemble.out_of_bag import bootstrap_counts, left_out, out_of_bag_error, verdicts
from tests.core.support import data_of


def test_a_sample_leaves_out_one_row_in_e():
    weights = np.ones(20_000)
    counts = bootstrap_counts(weights, 1.0, np.random.default_rng(0))
    assert counts.sum() == 20_000
    assert len(left_out(weights, counts)) / 20_000 == pytest.approx(1 / np.e, abs=0.01)


def test_a_weight_is_a_count():
    weights = np.tile([3.0, 1.0, 0.0], 5000)
    counts = bootstrap_counts(weights, 0.5, np.random.default_rng(0))
    assert counts.sum() == 10_000
    assert counts.reshape(-1, 3).mean(axis=0) == pytest.approx([1.5, 0.5, 0], rel=0.05)
    assert weights[left_out(weights, counts)].min() == 1


def test_the_error_is_weighted_and_skips_rows_that_no_member_left_out():
    voters, x = np.array([2.0, 1, 0]), np.zeros((3, 1))
    values = data_of(x, [1, 2, 3], classes=0, weights=[3, 1, 1])
    assert out_of_bag_error(
        values, verdicts(np.array([[2.0], [6], [0]]), voters, 0)
    ) == pytest.approx(2)
    classes = data_of(x, [0, 1, 1], weights=[3, 1, 1])
    assert (
        out_of_bag_error(classes, verdicts(np.array([[2.0, 0], [1, 0], [0, 0]]), voters, 2)) == 0.25
    )
    assert out_of_bag_error(classes, verdicts(np.zeros((3, 2)), np.zeros(3), 2)) is None
