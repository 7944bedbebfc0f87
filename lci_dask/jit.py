"""Numba's options, and the few primitives that kernels share.

Kernels are serial and release the GIL, so Dask supplies the threads. They allocate nothing:
callers pass the outputs in, which keeps compilation short.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic

from lci_dask.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered so that loops vectorise. NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    # No reference counts, whose atomic updates would land in inner loops.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compile on first call, and keep the machine code on disk where a folder is writable."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """A helper that is compiled into the kernels that call it."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))


def _count_ones(_context: Any, _word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _c, builder, _s, args: builder.ctpop(args[0])


count_ones: Callable[[Any], int] = intrinsic(_count_ones)


@inline
def lowest_one(word: np.uint64) -> int:
    """The position of the lowest set bit."""
    return count_ones(~word & (word - np.uint64(1)))


@inline
def mix(state: np.uint64, word: np.uint64) -> np.uint64:
    """Fold a word into a hash; the high bits are the good ones."""
    state = (state ^ word) * np.uint64(0x9E3779B97F4A7C15)
    return (state ^ (state >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)


@inline
def exp(x: float) -> float:
    """exp of `x` clipped to [-60, 60], to 1e-11. Unlike the C library's, it vectorises."""
    y = min(max(x, -60.0), 60.0) * (1 / 512)
    tail = 1 / 24 + y * (1 / 120 + y * (1 / 720 + y * (1 / 5040 + y * (1 / 40320))))
    value = 1 + y * (1 + y * (1 / 2 + y * (1 / 6 + y * tail)))
    for _ in range(9):
        value *= value
    return value
