import numpy as np
import pytest
from pydantic import ValidationError

from core.data.table import encode_table
from core.learners.ensemble.vote import Vote
from core.learners.linear.regression import Linear
from core.learners.tree.cart import Cart
from core.run import Run
from tests.core.support import mixed_table, roles_of


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_it_is_the_weighted_average_of_its_learners(task):
    table = mixed_table(task=task)
    schema, data, _ = encode_table(table, roles_of(table, "y", task))
    vote = Vote(learners=[Linear(), Cart()], weights=[3, 1])
    model = vote.fit(data, Run(threads=2))
    line, tree = (each.fit(data, Run()) for each in vote.learners)
    expected = 0.75 * line.predict(data.dense()) + 0.25 * tree.predict(data.dense())
    np.testing.assert_allclose(model.predict(data.dense()), expected, atol=1e-12)

    structure = model.structure(schema)
    assert structure["weights"] == [3, 1]
    assert structure["members"][1] == {"algorithm": "tree", **tree.structure(schema)}
    assert vote.resolved(model).learners[0] == Linear().resolved(line) != Linear()


def test_the_default_learners_take_weights():
    assert Vote(weights=[2, 1, 1]).weights == (2, 1, 1)
    with pytest.raises(ValidationError, match="each of the 3"):
        Vote(weights=[2, 1])


@pytest.mark.parametrize("weights", [[1], [1, 2, 3], [0, 0], [1, -1]])
def test_weights_must_fit_the_learners(weights):
    with pytest.raises(ValidationError, match="weights"):
        Vote(learners=[Linear(), Cart()], weights=weights)
