"""What each of our processes does before it imports anything heavy."""

import gc
import os


def prepare_process() -> None:
    # Read when NumPy loads. Kernels run on our own threads, which BLAS's would multiply.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    # Imports and large requests make many objects and no cycles, so collect less often.
    gc.set_threshold(50_000)
