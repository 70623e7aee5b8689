"""Loading compiled kernels without loading the compiler."""

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class LightCache(FunctionCache):  # type: ignore[misc]
    """Numba's own first imports everything that it can compile, in every process.

    Machine code needs only the runtime, unless it hashes text, which no kernel is given.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)
