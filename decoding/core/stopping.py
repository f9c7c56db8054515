"""A lane's verified tokens, which may have holes, and where they end."""

from collections.abc import Iterable, Sequence


class Output:
    """Positions are position ids, so the first new token is at `start`, the prompt's length."""

    def __init__(self, start: int, cap: int, stops: Sequence[Sequence[int]]) -> None:
        self.start = start
        self.end = start + cap
        """One past the last position to generate: the paper's E. A stop marker pulls it in."""
        self.frontier = start
        """The leftmost unresolved position."""
        self.tokens: dict[int, int] = {}
        self.marker_length = 0
        self._stops = stops
        self.stop_tokens = {token for marker in stops for token in marker}

    @property
    def finished(self) -> bool:
        return self.frontier >= self.end

    def in_order(self) -> list[int]:
        return [self.tokens[position] for position in range(self.start, self.frontier)]

    def accept(self, pairs: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        """Add (position, token) pairs, and return those that survive the cap and any stop marker."""
        added = [(position, token) for position, token in pairs if position < self.end]
        self.tokens.update(added)
        for position, token in added:
            if token in self.stop_tokens:
                self._end_at_marker_through(position)
        if self.marker_length:
            self.tokens = {position: token for position, token in self.tokens.items() if position < self.end}
        while self.frontier in self.tokens:
            self.frontier += 1
        return [(position, token) for position, token in added if position < self.end]

    def _end_at_marker_through(self, position: int) -> None:
        """A marker counts once all of its tokens are in, in whatever order; the earliest end wins (paper E.2)."""
        for marker in self._stops:
            for first in range(position - len(marker) + 1, position + 1):
                whole = all(self.tokens.get(first + offset) == token for offset, token in enumerate(marker))
                if whole and first + len(marker) <= self.end:
                    self.end, self.marker_length = first + len(marker), len(marker)
