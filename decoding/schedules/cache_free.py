"""This is greedy Packed-SS for readers: the paper's Algorithm 1 on plain lists, with no cache and no lane.

Every call reads the whole text again, so it is slow. It gives the same tokens, in the same number of calls, as the
real schedule does on a left-to-right model.
"""

from collections.abc import Callable, Container

from torch import Tensor

from decoding.core.layout import Layout, Request
from decoding.core.rows import Rows


def packed_ss(
    model: Callable[[Rows], Tensor], layout: Layout, prompt: list[int], width: int, cap: int, stops: Container[int]
) -> tuple[list[int], int]:
    """Return the answer's tokens, and the number of calls. `model` gives the logits [rows read, vocab] of a call."""
    answer: list[int] = []
    draft: list[int] = []
    calls = 0
    while True:
        # Forward: one call holds the text, the old draft, and masks that cannot see that draft.
        text = prompt + answer
        ahead = layout.lone_branch(width) if answer else layout.opening_branch(width)
        plan = layout.plan(Request(list(enumerate(text)), range(len(text), len(text) + width + 1), draft, [ahead]))
        best = model(plan.rows).argmax(-1).tolist()
        calls += 1
        verifier = best[: len(draft) + 1]
        proposal = [best[row] for row in plan.proposals[0][1]]

        # Verify: count the draft tokens that the model would have written itself.
        accepted = 0
        while accepted < len(draft) and draft[accepted] == verifier[accepted]:
            accepted += 1

        # Commit: those tokens, and the verifier's own next one, which is a correction or a bonus.
        for token in verifier[: accepted + 1]:
            answer.append(token)
            if token in stops or len(answer) == cap:
                return answer, calls

        # The proposal began where this call began, so its first tokens are for positions that are now settled.
        draft = proposal[accepted + 1 :]
