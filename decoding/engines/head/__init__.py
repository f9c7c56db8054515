"""The two ways to run a sequential head: in torch on any device, and on the compiled CPU kernels."""

GUESSES_KEPT = 4
"""A tree hardly ever has a use for more children of one node."""
