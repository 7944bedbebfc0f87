"""Python objects that Arrow's threads hold for a moment after a read has returned.

A thread that lets go of one while the interpreter shuts down aborts the process.
"""

import atexit
import time
import weakref
from typing import Any, TypeVar

_Object = TypeVar("_Object")
_MOST_SECONDS = 0.5
_held: weakref.WeakSet[Any] = weakref.WeakSet()


def lent(value: _Object) -> _Object:
    _held.add(value)
    return value


@atexit.register
def _await_return() -> None:
    deadline = time.monotonic() + _MOST_SECONDS
    while _held and time.monotonic() < deadline:
        time.sleep(0.005)
