"""A sequential head runs in one of two ways: in torch on any device, or on the compiled CPU kernels.

network/sequential_head.py defines the head, and the letters D, R, H and C that its shapes use.
"""

GUESSES_KEPT = 4
"""This many guesses are kept for a position. A tree hardly ever has a use for more children of one node."""
