"""This example schedule guesses that the text repeats itself. docs/extending.md walks through it.

packed-ss race "Count from 1 to 9, twice." --plugin examples/my_schedule.py --schedules ar,packed,mine
"""

from collections.abc import Iterator

import decoding


def what_followed_last_time(tokens: list[int], count: int) -> list[int]:
    """Find the newest token earlier in the text, and copy what came after it."""
    for place in reversed(range(len(tokens) - 1)):
        if tokens[place] == tokens[-1]:
            return tokens[place + 1 : place + 1 + count]
    return []


def echo(lane: decoding.Lane) -> Iterator[decoding.Call]:
    while not lane.finished:
        draft = lane.own_draft(what_followed_last_time(lane.tokens, lane.width))
        call = lane.forward(draft)  # One model call reads the whole draft.
        lane.verify(call)  # How much of it would the model have written itself?
        lane.commit(call)  # Keep that much, and the model's own next token.
        yield call


decoding.register_schedule("mine", echo, title="Echo", tagline="copies earlier text", width=4, needs_drafter=False)
