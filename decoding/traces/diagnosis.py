"""Why a lane that drafts is slower than plain decoding. assets/js/trace/diagnosis.js says it in the same words."""

LOW_ACCEPTANCE = 1 / 3


def why_it_loses(tokens: float, guesses: float, accepted: float, rows_cost: float, draft_cost: float) -> str:
    """Each figure is for an average call. The costs are beyond that of a plain call, and in such calls."""
    rows_cost, draft_cost = max(0.0, rows_cost), max(0.0, draft_cost)
    cost, rate = 1 + rows_cost + draft_cost, accepted / guesses if guesses else 0
    cause = "the rows' cost" if rows_cost > draft_cost else "the draft's cost"
    needed = (accepted + cost - tokens) / guesses if guesses else float("inf")
    if rate < LOW_ACCEPTANCE and needed <= 1:
        cause = "low acceptance"
    remedy = f"It would break even at {needed:.0%}" if needed <= 1 else "Even 100% would not break even"
    return (
        f"The main cause is {cause}: a call wins {tokens:.2f} tokens but costs {cost:.2f} plain calls, of which "
        f"{rows_cost:.2f} is for its extra rows and {draft_cost:.2f} for the draft. Of its guesses, {rate:.0%} are "
        f"accepted. {remedy}."
    )
