"""Reading and changing one word of an int64 array that other threads use too. For kernels only."""

from typing import Any

from numba import types

from core.compiled.instruction import ARRAY, WHOLE, instruction


@instruction(WHOLE, ARRAY, WHOLE)
def load(builder: Any, words: Any, at: Any) -> Any:
    return builder.load_atomic(builder.gep(words, [at]), "acquire", 8)


@instruction(WHOLE, ARRAY, WHOLE, WHOLE)
def add(builder: Any, words: Any, at: Any, amount: Any) -> Any:
    """Add to `words[at]`, and give its value from before."""
    return builder.atomic_rmw("add", builder.gep(words, [at]), amount, "acq_rel")


@instruction(types.boolean, ARRAY, WHOLE, WHOLE, WHOLE)
def swap(builder: Any, words: Any, at: Any, old: Any, new: Any) -> Any:
    """Set `words[at]` to `new` if it is `old`, and say whether it was."""
    return builder.extract_value(builder.cmpxchg(builder.gep(words, [at]), old, new, "seq_cst"), 1)
