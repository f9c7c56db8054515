"""A drafter is judged by Packed-SS's tokens a call on prompts that it never saw, before training and after."""

import time
from collections.abc import Sequence

from decoding.models.model import Model
from decoding.races.runner import Run, Runner, tokens_per_call
from decoding.races.settings import RaceOptions
from decoding.traces.verdict import counted

NEW_TOKENS = 64
FEWEST_TOKENS = 8
LEAST_USEFUL = 1.15  # Below this many tokens a call, no machine's rows are cheap enough.
LEAST_GAIN = 1.03
"""Training has helped if it multiplies the tokens a call by at least this."""


def _run(model: Model, prompt: list[int], schedule: str, tokens: int, deadline: float = float("inf")) -> Run:
    """Decode up to `tokens` tokens. After `deadline`, stop as soon as there are enough to judge by."""
    with Runner(model, prompt, RaceOptions([schedule], max_new_tokens=tokens).lanes(model.profile)[0]) as runner:
        for _ in runner:
            if time.monotonic() > deadline and len(runner.lane.output.tokens) >= FEWEST_TOKENS:
                break
        return runner.result()


def judge(before: Model, after: Model, prompts: Sequence[list[int]], seconds: float) -> str:
    """Return a verdict in words. It uses as many prompts as `seconds` allow, and at least the start of one."""
    if not prompts:
        return "Every prompt was trained on, so this drafter has not been judged. Run `packed-ss bench` on others."
    started = time.monotonic()
    pairs: list[tuple[Run, Run]] = []
    for prompt in prompts:
        now = time.monotonic()
        left = started + seconds - now
        if pairs and left < (now - started) / len(pairs):
            break
        old = _run(before, prompt, "packed", min(NEW_TOKENS, before.context - len(prompt)), now + left / 2)
        pairs.append((old, _run(after, prompt, "packed", len(old.tokens))))
    was, is_now = map(tokens_per_call, zip(*pairs, strict=True))
    if is_now < LEAST_USEFUL:
        verdict = "This drafter is not worth using yet: it saves almost no calls. Train for longer, or on more prompts."
    elif is_now < LEAST_GAIN * was:
        verdict = "This training did not help: the drafter that it started from is as good."
    else:
        verdict = f"This drafter helps: it saves {1 - 1 / is_now:.0%} of the calls. A race shows if that saves time."
    return (
        f"On {counted(len(pairs), 'held-out prompt')}, Packed-SS wins {is_now:.2f} tokens a call after training, "
        f"against {was:.2f} before. {verdict}"
    )
