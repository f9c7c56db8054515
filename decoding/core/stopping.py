"""Keep a lane's verified tokens, which may have holes between them, and decide where the answer ends."""

from collections.abc import Iterable, Sequence


class Output:
    """The answer's tokens are kept by position id, so the first is at `start`, which is the prompt's length."""

    def __init__(self, start: int, cap: int, stops: Sequence[Sequence[int]]) -> None:
        self.start = start
        self.end = start + cap
        """This is one past the last position to generate (the paper's E). A stop marker lowers it."""
        self.frontier = start
        """This is the leftmost unresolved position."""
        self.tokens: dict[int, int] = {}
        self.marker_length = 0
        """The stop marker that ends the answer has this many tokens. It is 0 until there is one."""
        self._stops = stops
        self.stop_tokens = {token for marker in stops for token in marker}

    @property
    def finished(self) -> bool:
        return self.frontier >= self.end

    def in_order(self) -> list[int]:
        """Return the answer's tokens up to its first hole."""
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
        """End the answer at any stop marker that the token at `position` completes.

        A marker counts once all of its tokens are in, in whatever order. The earliest end wins (paper E.2).
        """
        for marker in self._stops:
            for first in range(position - len(marker) + 1, position + 1):
                whole = all(self.tokens.get(first + offset) == token for offset, token in enumerate(marker))
                if whole and first + len(marker) <= self.end:
                    self.end, self.marker_length = first + len(marker), len(marker)
