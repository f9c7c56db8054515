"""Detect an answer that repeats itself, since that flatters any lane that copies earlier text.

assets/js/trace/loops.js is the browser's copy, and tests/data/shared-costs.json tests both.
"""

from collections.abc import Sequence

RUN = 12
"""A repeat counts if it has this many tokens. Prose and code repeat shorter runs for good reasons."""
LEAST_SHARE = 0.3
"""An answer loops if more than this share of its tokens lie in repeats."""


def loops(tokens: Sequence[int]) -> bool:
    """Return whether much of the answer lies in runs of tokens that it has already written."""
    seen: set[tuple[int, ...]] = set()
    repeated: set[int] = set()
    for start in range(len(tokens) - RUN + 1):
        run = tuple(tokens[start : start + RUN])
        if run in seen:
            repeated.update(range(start, start + RUN))
        seen.add(run)
    return len(repeated) > LEAST_SHARE * len(tokens)
