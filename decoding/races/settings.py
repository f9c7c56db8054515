"""Turn what a person may choose into checked settings for each lane."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, get_args

from decoding import limits
from decoding.core.profile import ByLayout, Profile
from decoding.core.sampling import Sampling
from decoding.core.schedule import Schedule
from decoding.core.settings import LaneSettings, Order
from decoding.errors import InputError, unknown_name
from decoding.files import Json
from decoding.prompts.checking import checked_options
from decoding.schedules import schedule_named

PAPER_SCHEDULES = ("linear", "quadratic", "packed")
DEFAULT_SCHEDULES = ("ar", *PAPER_SCHEDULES)
SHARED_WIDTH = ByLayout(block=7, adapted=3, aligned="window")
"""This W is offered where the paper's three schedules race at one width.

With a drafter of ours, Linear-SS and Packed-SS are near their best at it. docs/performance.md has the sweep.
"""
DEFAULT_NEW_TOKENS = 128


def default_lanes(profile: Profile) -> tuple[str, ...]:
    """Return the paper's lanes, or for a causal model without a drafter the lanes that need none."""
    if profile.masks != 0:
        return DEFAULT_SCHEDULES
    return ("ar", "lookup", "draft") if profile.draft_model else ("ar", "lookup")


def shared_width(profile: Profile) -> int:
    return min(SHARED_WIDTH.of(profile), *(schedule_named(name).max_width(profile) for name in PAPER_SCHEDULES))


@dataclass(frozen=True)
class RaceOptions:
    """These are a race's options as a person gave them. Nothing is checked until `check` or `lanes` is called."""

    schedules: Sequence[str] = DEFAULT_SCHEDULES
    """Each is a name, or NAME:WIDTH."""
    width: int | Mapping[str, int | None] | None = None
    """This is one W for every lane, or a W for each schedule that it names. The rest get the model's default."""
    max_new_tokens: int = DEFAULT_NEW_TOKENS
    temperature: float = 0.0
    top_k: int | None = None
    top_p: float | None = None
    seed: int = 0
    order: str = "ltr"
    max_rows: int | None = None
    raw: bool = False
    """True sends the prompt's text to the model with no chat template."""
    chat_template_kwargs: Mapping[str, object] | None = None
    """These variables go to the chat template. One example is enable_thinking."""

    def template_options(self) -> Json:
        options = checked_options(self.chat_template_kwargs)
        if options and self.raw:
            raise InputError("Raw text has no chat template, so it takes no template options. Drop one or the other.")
        return options

    def check(self) -> None:
        """Refuse what no model could run."""
        named = self.schedules if isinstance(self.schedules, list | tuple) else []
        needs_any_order = self.order == "confidence" or any(parse_lane(entry)[0].needs_any_order for entry in named)
        self.template_options()  # This raises if they cannot be used.
        # The lanes are tried on an imaginary model that can do whatever they ask for.
        self.lanes(Profile("aligned" if needs_any_order else "block", window=1, draft_model=True))

    def lanes(self, profile: Profile) -> list[LaneSettings]:
        """Fill in the model's defaults, and refuse what it cannot do, with the reason. Equal lanes become one."""
        if isinstance(self.schedules, str) or not isinstance(self.schedules, Sequence):
            raise InputError(f"schedules must be a list such as ['ar', 'packed'], not {type(self.schedules).__name__}.")
        if not self.schedules:
            raise InputError("Choose at least one lane, as a list of schedules such as ['ar', 'packed'].")
        names = default_lanes(profile) if self.schedules == DEFAULT_SCHEDULES else self.schedules
        entries = [parse_lane(name) for name in names]
        if not isinstance(self.raw, bool):
            raise InputError(f"raw must be True or False, not {type(self.raw).__name__}.")
        if isinstance(self.width, Mapping):
            for name in self.width:
                schedule_named(name)  # This refuses an unknown name.
        sampling = self._sampling()
        lanes = list(dict.fromkeys(self._lane(profile, schedule, width, sampling) for schedule, width in entries))
        if len(lanes) > limits.MAX_LANES:
            raise InputError(f"A race holds at most {limits.MAX_LANES} lanes, and this one has {len(lanes)}.")
        return lanes

    def _sampling(self) -> Sampling:
        nucleus = None if self.top_p is None else limits.real_number("top_p", self.top_p, 0, 1)
        if nucleus == 0:
            raise InputError("top_p must be above 0. Leave it out, or use 1, to keep every token.")
        return Sampling(
            limits.real_number("temperature", self.temperature, 0, limits.MAX_TEMPERATURE),
            None if self.top_k is None else limits.whole_number("top_k", self.top_k, 1, limits.MAX_TOP_K),
            nucleus,
            limits.whole_number("seed", self.seed, 0, limits.MAX_SEED),
        )

    def _lane(self, profile: Profile, schedule: Schedule, width: object, sampling: Sampling) -> LaneSettings:
        if not isinstance(self.order, str) or self.order not in get_args(Order):
            raise unknown_name("order", self.order, get_args(Order))
        by_confidence = self.order == "confidence"
        if refusal := schedule.refusal(profile):
            raise InputError(refusal, in_page=f"This model cannot run {schedule.title}. Untick it under Settings.")
        if by_confidence and not profile.any_order:
            raise InputError("Confidence order needs an any-order model, such as classroom-anyorder or SetDLM.")
        for asked, what in ((schedule.needs_any_order, schedule.title), (by_confidence, "Confidence order")):
            if asked and not sampling.greedy:
                raise InputError(f"{what} is defined for greedy decoding only. Set the temperature to 0.")
        if width is None:
            width = self.width.get(schedule.name) if isinstance(self.width, Mapping) else self.width
        chosen = schedule.default_width(profile)
        if width is not None:
            chosen = limits.whole_number("width", width, 1, limits.MAX_WIDTH)
        if chosen > (widest := schedule.max_width(profile)):
            cause = (
                f"This drafter was trained with {profile.masks} masks, so the width of {schedule.title} is at most "
                f"{widest}, not {chosen}."
            )
            raise InputError(
                f"{cause} Lower it, or train a drafter with more --masks.", in_page=f"{cause} Lower it under Settings."
            )
        budget = schedule.default_rows(profile)
        if self.max_rows is not None:
            asked_rows = limits.whole_number("max_rows", self.max_rows, limits.FEWEST_ROWS, limits.MAX_ROWS)
            if budget is not None:  # A schedule without a budget of its own ignores max_rows.
                budget = asked_rows
        return LaneSettings(
            schedule=schedule.name,
            width=0 if schedule.kind == "plain" and not by_confidence else chosen,
            max_new_tokens=limits.whole_number("max_new_tokens", self.max_new_tokens, 1, limits.MAX_NEW_TOKENS),
            sampling=sampling,
            # The order is that of verifying, so a schedule that verifies nothing has none to change.
            order="confidence" if by_confidence and schedule.kind != "unverified" else "ltr",
            max_rows=budget,
        )


def parse_lane(entry: object) -> tuple[Schedule, int | None]:
    """Parse NAME or NAME:WIDTH into a schedule and its width, which is None if none is given."""
    name, colon, width = entry.partition(":") if isinstance(entry, str) else (entry, "", "")
    schedule = schedule_named(name)
    if colon and not (width.strip().isdecimal() and len(width) < 10):
        raise InputError(f"In the lane '{name}:{width[:20]}', a width must follow the colon, as in {name}:4.")
    return schedule, int(width) if colon else None


def shared_settings(lanes: Sequence[LaneSettings]) -> Any:
    """Return the settings that all lanes of a race or a benchmark share, as they are stored."""
    order = "confidence" if any(lane.order == "confidence" for lane in lanes) else "ltr"
    return asdict(lanes[0].sampling) | {"max_new_tokens": lanes[0].max_new_tokens, "order": order}
