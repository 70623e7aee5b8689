"""Linear discriminant analysis against R's MASS, scikit-learn and the textbook formula."""

import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from core.learners.linear.lda import Lda
from core.run import Run
from tests.core.support import public_data
from tests.core.test_linear import answers, matrix, mixed


@pytest.mark.parametrize("name", ["iris", "glass"])
def test_equals_mass(shared, name):
    mass = json.loads((shared / "data/reference/summary.json").read_text())["lda"]["results"][name]
    schema, data = public_data(shared, name)
    model = Lda().fit(data, Run())
    assert np.sum(model.predict(data.dense()).argmax(axis=1) == data.y) == mass["train_correct"]
    shares = model.structure(schema)["proportion_of_trace"]
    assert shares == pytest.approx(mass["proportion_of_trace"], abs=1e-6)


@pytest.mark.parametrize("classes", [2, 5])
def test_equals_scikit_learn_on_repeated_rows(classes):
    data = mixed(classes)
    x, counts = matrix(data), data.weights.astype(int)
    peer = LinearDiscriminantAnalysis().fit(x.repeat(counts, axis=0), data.labels.repeat(counts))
    priors = np.log(peer.priors_)
    unbiased = 1 - classes / counts.sum()  # it divides the scatter by the rows; we, as MASS does
    scores = (peer.predict_log_proba(x) - priors) * unbiased + priors
    np.testing.assert_allclose(answers(Lda(), data), softmax(scores, axis=1), atol=1e-6)


@pytest.mark.parametrize("priors", ["observed", "equal"])
@pytest.mark.parametrize(("shrinkage", "values"), [(0.3, 4), (1, 4), (0.3, 1200)])
def test_shrinkage_and_priors_follow_the_formula(shrinkage, values, priors):
    data = mixed(3, values=values)
    x, sizes = matrix(data), data.class_weights()
    x = x[:, x.std(axis=0) > 0]
    means = (np.eye(3)[data.labels].T * data.weights) @ x / sizes[:, None]
    gaps = x - means[data.labels]
    pooled = (gaps.T * data.weights) @ gaps / (sizes.sum() - 3)
    sphere = np.eye(len(pooled)) * pooled.diagonal().mean()
    slopes = np.linalg.solve((1 - shrinkage) * pooled + shrinkage * sphere, means.T)
    scores = x @ slopes - np.diag(means @ slopes) / 2 + np.log(sizes) * (priors == "observed")
    found = answers(Lda(shrinkage=shrinkage, priors=priors), data)
    np.testing.assert_allclose(found, softmax(scores, axis=1), atol=1e-5)


def test_the_default_shrinks_where_coefficients_are_many():
    data = mixed(3, values=1200)
    assert 0.4 < Lda().resolved(Lda().fit(data, Run())).shrinkage < 0.6
