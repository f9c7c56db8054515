"""These decorators say how Numba compiles the kernels, and how it keeps them between runs."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

Array = Any
"""This stands for a NumPy array. Numba infers the real types itself."""
NOT_COMPILED = ("engine.py", "packing.py", "rounding_check.py")
_FILES = sorted(path for path in Path(__file__).parent.glob("*.py") if path.name not in NOT_COMPILED)
SOURCES_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES)).hexdigest()[:12]
"""The digest changes with any edit to a kernel's source, and names Numba's cache."""


def _inner(**options: Any) -> Callable[[Any], Any]:
    """Return a decorator for a function that only other kernels call."""
    decorator: Callable[[Any], Any] = njit(error_model="numpy", no_cpython_wrapper=True, **options)
    return decorator


compiled = _inner()
compiled_inline = _inner(inline="always")  # A call would count a reference to each array of a tuple that it is given.
compiled_sum = _inner(fastmath={"contract", "reassoc", "nsz"})
compiled_maximum = _inner(fastmath={"nnan", "nsz"})  # Without these flags, LLVM will not vectorise a running maximum.


class _TolerantCache(FunctionCache):  # type: ignore[misc]
    """This is Numba's disk cache, except that a file which cannot be read or written only costs a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # Unpickling a damaged file can raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # The disk may be full, or a damaged index may be impossible to replace.
            super().save_overload(sig, data)


def entry_point(parallel: bool = False) -> Callable[[Any], Any]:
    """Return a decorator for a kernel that Python calls. It is cached on disk, with everything that it calls."""

    def compile_function(function: Any) -> Any:
        # Numba watches only the function's own file. With this name, a change to any kernel makes a new cache.
        function.__qualname__ += f"_{SOURCES_DIGEST}"
        kernel: Any = njit(nogil=True, error_model="numpy", parallel=parallel)(function)
        with suppress(RuntimeError):  # No folder is writable, as in a read-only container, so every start compiles.
            kernel._cache = _TolerantCache(function)
        return kernel

    return compile_function
