"""Explain why a lane that drafts is slower than plain decoding.

assets/js/trace/diagnosis.js is the browser's copy, and tests/data/shared-costs.json holds the two to the same words.
"""

import math

LOW_ACCEPTANCE = 1 / 3
"""Below this share of accepted guesses, the acceptance is blamed, provided that a higher one would be enough."""


def why_it_loses(tokens: float, guesses: float, accepted: float, rows_cost: float, draft_cost: float) -> str:
    """Return sentences that name the main cause of the loss, and the acceptance that would break even.

    Each figure is the mean for one call. The two costs are what the call takes beyond a plain call, in plain calls.
    """
    # A measured cost can come out a little below zero.
    rows_cost = max(0.0, rows_cost)
    draft_cost = max(0.0, draft_cost)
    cost = 1 + rows_cost + draft_cost
    rate = accepted / guesses if guesses else 0
    # Each further accepted guess adds one token, and a call breaks even when its tokens equal its cost.
    break_even_rate = (accepted + cost - tokens) / guesses if guesses else math.inf
    can_break_even = break_even_rate <= 1
    if rate < LOW_ACCEPTANCE and can_break_even:
        cause = "low acceptance"
    elif rows_cost > draft_cost:
        cause = "the rows' cost"
    else:
        cause = "the draft's cost"
    remedy = f"It would break even at {break_even_rate:.0%}" if can_break_even else "Even 100% would not break even"
    return (
        f"The main cause is {cause}: a call wins {tokens:.2f} tokens but costs {cost:.2f} plain calls, of which "
        f"{rows_cost:.2f} is for its extra rows and {draft_cost:.2f} for the draft. Of its guesses, {rate:.0%} are "
        f"accepted. {remedy}."
    )
