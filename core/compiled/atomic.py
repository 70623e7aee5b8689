"""Reading and changing one word of an int64 array that other threads use too. For kernels only."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic

from core.arrays import Ints

_WORD = types.int64


def _emitter(emit: Callable[..., Any]) -> Callable[..., Any]:
    """Give `emit(builder, address, *values)` the address that an array and an index name."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words, index, *values = arguments
        first = context.make_array(signature.args[0])(context, builder, words).data
        return emit(builder, builder.gep(first, [index]), *values)

    return generate


def _load(_context: Any, words: Any, _index: Any) -> tuple[Any, Any]:
    return _WORD(words, _WORD), _emitter(lambda builder, at: builder.load_atomic(at, "acquire", 8))


def _add(_context: Any, words: Any, _index: Any, _amount: Any) -> tuple[Any, Any]:
    def emit(builder: Any, at: Any, amount: Any) -> Any:
        return builder.atomic_rmw("add", at, amount, "acq_rel")

    return _WORD(words, _WORD, _WORD), _emitter(emit)


def _swap(_context: Any, words: Any, _index: Any, _old: Any, _new: Any) -> tuple[Any, Any]:
    def emit(builder: Any, at: Any, old: Any, new: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(at, old, new, "seq_cst"), 1)

    return types.boolean(words, _WORD, _WORD, _WORD), _emitter(emit)


load: Callable[[Ints, int], int] = intrinsic(_load)
add: Callable[[Ints, int, int], int] = intrinsic(_add)
"""Add to `words[index]`, and give its value from before."""
swap: Callable[[Ints, int, int, int], bool] = intrinsic(_swap)
"""Set `words[index]` to `new` if it is `old`, and say whether it was."""
