"""A table as peers that take only numbers need it. Coding it is not counted in their time."""

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.tables import Case
from core.arrays import Array


def coded(case: Case) -> tuple[Array, Array, Array]:
    """Training rows, their target and test rows: standardised or one-hot, outside the timing."""
    is_category = np.array(case.train.shape.categories) > 0
    coder = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ~is_category),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), is_category),
    ).fit(case.train.dense().T)
    x, test = (
        coder.transform(data.dense().T).astype(np.float32, order="C")
        for data in (case.train, case.test)
    )
    y = case.train.y
    if case.train.shape.classes:
        return x, y.astype(np.int64), test
    return x, ((y - y.mean()) / y.std()).astype(np.float32), test


def score(case: Case, predicted: Array) -> float:
    y = case.train.y
    return case.score(predicted if case.train.shape.classes else predicted * y.std() + y.mean())
