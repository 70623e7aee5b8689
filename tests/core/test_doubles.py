import numba
import numpy as np

from core.compiled.doubles import exp, log


@numba.njit
def both(x, y):
    return [exp(each) for each in x], [log(each) for each in y]


def test_exp_and_log_are_numpys():
    x = np.append(np.linspace(-599, 700, 20_001), [0, 1e-20, -1e-20])
    y = np.concatenate([np.exp(x), np.linspace(0.5, 2, 1001)])
    powers, logs = both(np.append(x, [-601, -1e300, -np.inf]), y)
    np.testing.assert_allclose(powers, np.append(np.exp(x), [0, 0, 0]), rtol=1e-13)
    np.testing.assert_allclose(logs, np.log(y), rtol=1e-14)
