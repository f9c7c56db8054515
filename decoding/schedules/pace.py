"""How schedules that choose their own rows judge whether one more is worth sending."""


class Pace:
    """The tokens that a lane has won for each unit of cost. A row pays if it wins more than that would."""

    def __init__(self) -> None:
        self._tokens, self._cost = 6.0, 4.0  # a start, which a few calls outweigh

    @property
    def rate(self) -> float:
        return self._tokens / self._cost

    def add(self, tokens: int, cost: float) -> None:
        self._tokens += tokens
        self._cost += cost
