"""What each of our processes does before it imports anything heavy."""

import gc
import os


def prepare_process(is_child: bool) -> None:
    # Read when NumPy loads. Kernels run on our own threads, which BLAS's would multiply.
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    # Arrow's own allocator is faster for large tables, but holds megabytes for each thread.
    os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "mimalloc" if is_child else "system"
    # Imports and large requests make many objects and no cycles, so collect less often.
    gc.set_threshold(50_000)
