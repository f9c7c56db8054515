"""The tuned CPU engine runs a network as kernels that Numba compiles on first use, so users need no compiler.

Start at engine.py, which calls the forward pass in kernels.py. The modules share these words. A *panel* is `PANEL`
columns of a matrix product, whose weights are stored together. A *tile* is the few rows that meet a panel at once, with
their sums in registers. A *block* is 64 inputs that share one int8 scale. A *word* is four bytes. The *depth* of a
product is its number of inputs. A *stage* is a loop whose tasks the threads share, and which all finish before the next
begins.
"""

import os
import sys

if sys.platform == "darwin":  # With conda's Python, Numba's OpenMP beside torch's own copy can crash the process.
    os.environ.setdefault("NUMBA_THREADING_LAYER", "workqueue")
