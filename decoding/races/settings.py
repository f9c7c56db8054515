"""Checked, plain-data settings for one lane."""

from dataclasses import dataclass

from decoding import limits
from decoding.core.sampling import Sampling
from decoding.errors import InputError, unknown_name
from decoding.models.catalog import Profile

TITLES = {
    "ar": "Plain",
    "linear": "Linear-SS",
    "quadratic": "Quadratic-SS",
    "packed": "Packed-SS",
    "branched": "Branched-SS",
    "native": "Native",
}
DEFAULT_SCHEDULES = ("ar", "linear", "quadratic", "packed")
ORDERS = ("ltr", "confidence")
DEFAULT_NEW_TOKENS = 128
FEWEST_ROWS = 4  # the last token, a verifier and a branch that drafts something


@dataclass(frozen=True)
class LaneSettings:
    schedule: str
    width: int
    """0 for plain left-to-right decoding, which has none."""
    max_new_tokens: int
    sampling: Sampling
    order: str = "ltr"
    max_rows: int | None = None


def check_sampling(temperature: object, top_k: object, top_p: object, seed: object) -> Sampling:
    nucleus = None if top_p is None else limits.real_number("top_p", top_p, 0, 1)
    if nucleus == 0:
        raise InputError("top_p must be above 0. Leave it out, or use 1, to keep every token.")
    return Sampling(
        limits.real_number("temperature", temperature, 0, limits.MAX_TEMPERATURE),
        None if top_k is None else limits.whole_number("top_k", top_k, 1, limits.MAX_TOP_K),
        nucleus,
        limits.whole_number("seed", seed, 0, limits.MAX_SEED),
    )


def check_schedule(schedule: object) -> str:
    if not isinstance(schedule, str) or schedule not in TITLES:
        raise unknown_name("schedule", schedule, TITLES)
    return schedule


def lane_settings(
    profile: Profile,
    schedule: object,
    *,
    width: object = None,
    max_new_tokens: object = DEFAULT_NEW_TOKENS,
    sampling: Sampling = Sampling(),  # noqa: B008 (frozen)
    order: object = "ltr",
    max_rows: object = None,
) -> LaneSettings:
    """Fill in the model's defaults, and refuse what it cannot do, with the reason."""
    name = check_schedule(schedule)
    if not isinstance(order, str) or order not in ORDERS:
        raise unknown_name("order", order, ORDERS)
    for asked, what in ((name == "native", "The native decoder"), (order == "confidence", "Confidence order")):
        if asked and not profile.any_order:
            raise InputError(
                f"{what} needs an any-order model, and this one verifies left to right only. "
                "Use classroom-anyorder or a SetDLM model."
            )
        if asked and not sampling.greedy:
            raise InputError(f"{what} is defined for greedy decoding only. Set the temperature to 0.")
    chosen = profile.widths[name] if width is None else limits.whole_number("width", width, 1, limits.MAX_WIDTH)
    if name == "ar" and order == "ltr":
        chosen = 0
    if chosen > profile.max_width(name):
        raise InputError(
            f"This drafter was trained with {profile.masks} masks, so the width of {TITLES[name]} is at most "
            f"{profile.max_width(name)}, not {chosen}. Lower it, or train a drafter with more --masks."
        )
    budget = profile.max_rows
    if max_rows is not None:
        budget = limits.whole_number("max_rows", max_rows, FEWEST_ROWS, limits.MAX_ROWS)
    cap = limits.whole_number("max_new_tokens", max_new_tokens, 1, limits.MAX_NEW_TOKENS)
    order = "ltr" if name == "native" else order  # it verifies nothing, so it has no order
    return LaneSettings(name, chosen, cap, sampling, order, budget if name == "branched" else None)
