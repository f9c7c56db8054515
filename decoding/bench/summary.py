"""These are the types of a benchmark's summary, which has one row for each schedule and width.

The rows go to the page as JSON. Their fields are also the columns of summary.csv, so their names must not change.
"""

from typing import NamedTuple, TypedDict


class Estimate(NamedTuple):
    """An estimate is a figure and the ends of its 95% interval. Each is None where it cannot be told."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class Acceptance(TypedDict):
    """This says how a lane's drafts fared. The figures are None, and the lists empty, where that was not recorded."""

    acceptance_length: float | None
    """This is 1 plus the accepted tokens, for each call that had a draft to verify."""
    acceptance_rate: float | None
    reached: list[int]
    """For each place in a draft, this counts how often a token there was tested."""
    passed: list[int]
    """For each place in a draft, this counts how often a token there was accepted."""


class LaneFigures(Acceptance):
    """These figures need no other lane's speed. Counts and times are means over responses, unless a note says more."""

    schedule: str
    title: str
    width: int | None
    ours: bool
    """This is False for another library's decoder."""
    prompts: int
    responses: int
    tokens_per_s: float
    tokens_per_nfe: float
    ms_per_nfe: float
    rows_per_call: int
    """This counts the rows of the largest call after a prompt's."""
    tokens: float
    nfe: float
    tuned_calls: float | None
    draft_calls: float
    guesses: float | None
    wall_s: float
    """The whole time is the sum of `model_s`, `draft_s` and `non_model_s`."""
    model_s: float
    draft_s: float
    non_model_s: float
    first_token_s: float | None
    accuracy_pct: float | None
    agreement_pct: float | None
    """This is the share of greedy answers that equal plain decoding's."""
    looping: int
    """This counts the answers that repeat themselves."""
    busy: int
    """This counts the responses that other programs kept waiting."""


class AgainstBaseline(TypedDict, total=False):
    """These set a lane against the baseline, which in the paper is Linear-SS. They are absent if it did not run."""

    throughput_ratio: float | None
    throughput_ratio_low: float | None
    throughput_ratio_high: float | None
    tokens_per_nfe_ratio: float | None
    tokens_per_nfe_ratio_low: float | None
    tokens_per_nfe_ratio_high: float | None
    time_per_nfe_ratio: float | None
    time_per_nfe_ratio_low: float | None
    time_per_nfe_ratio_high: float | None
    accuracy_difference: float | None
    accuracy_difference_low: float | None
    accuracy_difference_high: float | None


class SummaryRow(LaneFigures, AgainstBaseline):
    """A row holds one lane's own figures, and how they compare with the other lanes'."""

    recommended: bool
    """This marks the best width of each schedule."""
    over: list[Estimate]
    """This gives the lane's speed over that of each row of the summary, in the rows' order."""
    speed_over_plain: float | None
    speed_over_plain_low: float | None
    speed_over_plain_high: float | None
