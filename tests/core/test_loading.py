import subprocess
import sys

from core.learners.linear.regression import Linear
from core.learners.mlp import Mlp
from core.warmup import warm_up

_RUN = """
import sys
from core.warmup import warm_up
from tests.core.test_loading import KINDS

for kind in KINDS:
    warm_up(kind)
print("numba.np.polynomial.polynomial_functions" in sys.modules)
"""
KINDS = Linear, Mlp  # both call BLAS from their kernels


def test_compiled_kernels_run_in_a_process_that_never_loads_the_compiler(pytestconfig):
    for kind in KINDS:
        warm_up(kind)
    said = subprocess.check_output([sys.executable, "-c", _RUN], cwd=pytestconfig.rootpath)
    assert said.strip() == b"False"
