"""Eight floats as one value inside a kernel.

Numba vectorises loops but cannot hold a vector in registers across an outer loop, which the
E-step needs. `load` and `store` index a contiguous float64 array as if it were flat, unchecked.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 8
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_FLAGS = ("contract",)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _load(_typing: Any, array: Any, _place: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return (_lanes(array, types.intp), build) if array.layout == "C" else None


def _store(_typing: Any, array: Any, _place: Any, _value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return (types.void(array, types.intp, _lanes), build) if array.layout == "C" else None


def _splat(_typing: Any, _value: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        vector = ir.Constant(_VECTOR, None)
        for lane in range(LANES):
            vector = builder.insert_element(vector, args[0], ir.IntType(32)(lane))
        return vector

    return _lanes(types.float64), build


def _total(_typing: Any, _vector: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _VECTOR])
        name = f"llvm.vector.reduce.fadd.v{LANES}f64"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [ir.DoubleType()(-0.0), args[0]], fastmath=("reassoc",))

    return types.float64(_lanes), build


def _define(operation: Any, instruction: str) -> None:
    def typer(_typing: Any, _left: Any, _right: Any) -> Any:
        def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args, flags=_FLAGS)

        return _lanes(_lanes, _lanes), build

    compiled = intrinsic(typer)

    def choose(left: Any, right: Any) -> Any:
        return (lambda left, right: compiled(left, right)) if left == right == _lanes else None

    overload(operation, strict=False)(choose)


_define(operator.add, "fadd")
_define(operator.mul, "fmul")
load: Callable[[np.ndarray, Any], Any] = intrinsic(_load)
store: Callable[[np.ndarray, Any, Any], None] = intrinsic(_store)
splat: Callable[[float], Any] = intrinsic(_splat)
total: Callable[[Any], float] = intrinsic(_total)


def aligned_empty(*shape: int) -> np.ndarray:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    buffer = np.empty(size + LANES)
    start = -buffer.ctypes.data // 8 % LANES
    return buffer[start : start + size].reshape(shape)
