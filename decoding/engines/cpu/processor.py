"""What this processor can do decides the shape of every kernel."""

import numba
from llvmlite import binding
from numba.core.codegen import get_host_cpu_features

_LISTED = numba.config.CPU_FEATURES
_FEATURES = set((get_host_cpu_features() if _LISTED is None else _LISTED).split(","))

LANES = 16 if "+avx512bw" in _FEATURES else 8
"""One SIMD vector holds this many floats. These lanes have nothing to do with the lanes of a race."""
PANEL = 2 * LANES
"""This many columns of a matrix are worked on together."""
TILE = 12 if LANES == 16 else 6
"""This many rows are worked on together. Their two sums each must fit in 32 or 16 registers."""


def _int8_path() -> str:
    if LANES == 16:
        return "AVX-512 VNNI" if "+avx512vnni" in _FEATURES else "AVX-512"
    if "+avx2" in _FEATURES:
        return "AVX-VNNI" if "+avxvnni" in _FEATURES else "AVX2"
    # On macOS, LLVM lists no features, but every Apple processor has sdot.
    is_apple = (numba.config.CPU_NAME or binding.get_host_cpu_name()).startswith("apple")
    return "Arm sdot" if "+dotprod" in _FEATURES or is_apple else "portable"


INT8_PATH = _int8_path()
"""This names the instructions that multiply bytes."""
INT8_TILE = 2 if INT8_PATH == "portable" else TILE
SHORT_SUMS = INT8_PATH in ("AVX2", "AVX-512")
"""Without VNNI, x86 multiplies bytes twice as fast if their sums can stay in 16 bits for a while."""
WEIGHT_BIAS = 128 if "AVX" in INT8_PATH else 0
"""x86 wants one side unsigned. So weights are stored with this added, and each sum starts that much lower."""


def round_up(count: int, unit: int) -> int:
    """Return the smallest multiple of `unit` that is at least `count`."""
    return -(-count // unit) * unit
