"""Schedules that choose their own rows use a lane's pace to judge whether one more row is worth sending."""


class Pace:
    """The pace is the tokens that a lane has won for each unit of cost. A row pays if it wins at a higher rate."""

    def __init__(self) -> None:
        # These are a first estimate, which a few calls outweigh.
        self._tokens = 6.0
        self._cost = 4.0

    @property
    def rate(self) -> float:
        return self._tokens / self._cost

    def add(self, tokens: int, cost: float) -> None:
        self._tokens += tokens
        self._cost += cost
