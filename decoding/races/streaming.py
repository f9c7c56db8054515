"""Stream one lane's text, piece by piece, as the model verifies it."""

from collections.abc import Generator, Sequence

from decoding.core.settings import LaneSettings
from decoding.models.model import Model
from decoding.races.runner import Runner


def stream_lane(model: Model, prompt: Sequence[int], settings: LaneSettings) -> Generator[str, None, None]:
    """Yield only text that no later token can change, so that the pieces join to the lane's whole answer."""
    sent = 0
    with Runner(model, prompt, settings) as runner:
        for _ in runner:
            if runner.lane.finished:
                break
            text = model.tokenizer.settled_text(_before_any_stop(runner.lane.output.in_order(), model.stops))
            if len(text) > sent:
                yield text[sent:]
                sent = len(text)
        rest = runner.result().text[sent:]
    if rest:
        yield rest


def _before_any_stop(tokens: list[int], stops: Sequence[Sequence[int]]) -> list[int]:
    """Leave out the last tokens if they may be the beginning of a stop marker, which is no part of the text."""
    held_back = 0
    for stop in stops:
        for length in range(1, len(stop)):
            if tokens[-length:] == list(stop[:length]):
                held_back = max(held_back, length)
    return tokens[: len(tokens) - held_back]
