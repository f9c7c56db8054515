"""How Numba compiles the kernels and keeps them between runs."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache

Array = Any
NOT_COMPILED = ("engine.py", "packing.py", "rounding_check.py")
_FILES = sorted(path for path in Path(__file__).parent.glob("*.py") if path.name not in NOT_COMPILED)
SOURCES_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _FILES)).hexdigest()[:12]


def _inner(**options: Any) -> Callable[[Any], Any]:
    """For a function that only other kernels call."""
    decorator: Callable[[Any], Any] = njit(error_model="numpy", no_cpython_wrapper=True, **options)
    return decorator


compiled = _inner()
compiled_inline = _inner(inline="always")  # A call would count a reference to each array of a tuple that it is given.
compiled_sum = _inner(fastmath={"contract", "reassoc", "nsz"})
compiled_maximum = _inner(fastmath={"nnan", "nsz"})  # or LLVM will not vectorise a running maximum


class _HealingCache(FunctionCache):  # type: ignore[misc]
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that could not be replaced
            super().save_overload(sig, data)


def entry_point(parallel: bool = False) -> Callable[[Any], Any]:
    """For a function that Python calls. It is cached on disk, along with everything that it calls."""

    def compile_function(function: Any) -> Any:
        # Numba watches only the function's own file. With this name, a change to any kernel makes a new cache.
        function.__qualname__ += f"_{SOURCES_DIGEST}"
        kernel: Any = njit(nogil=True, error_model="numpy", parallel=parallel)(function)
        with suppress(RuntimeError):  # no folder is writable, as in a read-only container, so every start compiles
            kernel._cache = _HealingCache(function)
        return kernel

    return compile_function
