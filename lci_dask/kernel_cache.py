"""Kernels' machine code on disk, in the folder that Numba would choose.

Numba's own cache numbers a function's files through an index. Two processes that compile it for
different types or processors can take the same number, and then one loads the other's code. Here
a file's name says what it is for, so there is nothing to agree on.
"""

import hashlib
import inspect
import pickle
import uuid
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from numbers import Number
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import CompileResultCacheImpl, NullCache
from numba.core.serialize import dumps
from numba.extending import is_jitted

_IN_EVERY_KERNEL = [str(Path(__file__).with_name(name)) for name in ("jit.py", "lanes.py")]


class KernelCache(NullCache):  # type: ignore[misc]
    """A file that is absent, stale, damaged or unwritable costs a compilation and nothing else."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        # Now, since an upgrade may replace the files while this process still runs the old code.
        self._stamp = _stamp(function)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load its compiler and its allocator, and these kernels call neither.
        if file := self._file(signature, context.codegen()):
            with suppress(OSError, zlib.error):
                content = zlib.decompress(file.read_bytes())
                if content.startswith(self._stamp):
                    return self._form.rebuild(context, pickle.loads(content[len(self._stamp) :]))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        file = self._file(signature, compiled.codegen)
        if file is None or not self._form.check_cachable(compiled):
            return
        draft = file.with_suffix(f".{uuid.uuid4().hex}.partial")
        with suppress(OSError):
            try:
                # Compressed for the checksum.
                content = zlib.compress(self._stamp + dumps(self._form.reduce(compiled)), 1)
                draft.write_bytes(content)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)

    @cached_property
    def _form(self) -> Any:
        """None where no folder is writable."""
        with suppress(RuntimeError):
            return CompileResultCacheImpl(self._function)
        return None

    def _file(self, signature: Any, codegen: Any) -> Path | None:
        if self._form is None:
            return None
        purpose = hashlib.sha256(repr((signature, codegen.magic_tuple())).encode()).hexdigest()
        name = f"{self._form.filename_base}.{purpose[:20]}.nbc"
        return Path(self._form.locator.get_cache_path(), name)


def _stamp(function: Callable[..., Any]) -> bytes:
    """Of all that is compiled into the kernel. Numba would look at its own file alone."""
    in_reach = function.__globals__.values()
    constants = [each for each in in_reach if isinstance(each, Number)]
    helpers = (each.py_func for each in in_reach if is_jitted(each))
    files = {*_IN_EVERY_KERNEL, *map(inspect.getfile, (function, *helpers))}
    parts = (numba.__version__, constants, sorted(map(_digest, files)))
    return hashlib.sha256(repr(parts).encode()).digest()


@cache
def _digest(file: str) -> str:
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()
