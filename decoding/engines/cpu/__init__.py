"""The tuned CPU engine. Numba compiles it on first use, so users need no compiler."""
