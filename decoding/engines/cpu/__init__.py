"""The tuned CPU engine. Numba compiles it on first use, so users need no compiler."""

import os
import sys

if sys.platform == "darwin":  # with conda's Python, Numba's OpenMP beside torch's own copy can crash the process
    os.environ.setdefault("NUMBA_THREADING_LAYER", "workqueue")
