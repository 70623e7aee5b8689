"""Passing arrays between kernels without counting references to them."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

T = TypeVar("T")


def _without_owners(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        members = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        parts = [_without_owners(context, builder, *member) for member in members]
        return context.make_tuple(builder, kind, parts)
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue()
    return value


def _borrowed(_context: Any, kind: Any) -> tuple[Any, Callable[..., Any]]:
    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _without_owners(context, builder, kind, arguments[0])

    return kind(kind), emit


borrowed = cast(Callable[[T], T], intrinsic(_borrowed))
"""The same tuple of arrays, free to pass around: each call otherwise costs two atomic operations
for every array. Only for a kernel's own arguments, which Python holds, and never to be returned."""
