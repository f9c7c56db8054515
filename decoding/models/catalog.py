"""The models that have a short name, and what each family can do. Known without loading any weights."""

from dataclasses import dataclass, replace

from decoding.limits import MAX_WIDTH


@dataclass(frozen=True)
class Profile:
    widths: dict[str, int]
    """The default W of each schedule that the model supports."""
    max_rows: int = 64
    any_order: bool = False
    masks: int | None = None
    """How many masks an adapted model's drafter was trained with."""
    optional_adapter: bool = False
    classroom: bool = False

    def max_width(self, schedule: str) -> int:
        if self.masks is None:
            return MAX_WIDTH
        return self.masks if schedule in ("quadratic", "branched") else self.masks + 1


def block_profile(classroom: bool = False, optional_adapter: bool = False) -> Profile:
    widths = {"ar": 0, "linear": 31, "quadratic": 7, "packed": 31, "branched": 31}
    if classroom:
        widths |= {"linear": 15, "packed": 15}
    return Profile(widths, optional_adapter=optional_adapter, classroom=classroom)


def aligned_profile(window: int, classroom: bool = False) -> Profile:
    widths = dict.fromkeys(("ar", "linear", "quadratic", "packed", "branched", "native"), window)
    return Profile(widths, any_order=True, classroom=classroom)


def adapted_profile(masks: int) -> Profile:
    """Widths from the sweep in docs/performance.md: on a CPU, every row past the first few costs time."""
    profile = Profile({"ar": 0, "linear": 5, "quadratic": 2, "packed": 5, "branched": 6}, max_rows=12, masks=masks)
    return replace(profile, widths={name: min(w, profile.max_width(name)) for name, w in profile.widths.items()})


@dataclass(frozen=True)
class Entry:
    about: str
    profile: Profile
    repo: str | None = None
    revision: str | None = None
    parameters: float = 0
    shipped: str | None = None
    """The folder of assets/models that holds the model, or the drafter of a Hub model."""


_NEMOTRON = "NVIDIA's Nemotron-Labs-Diffusion {}, one of the paper's models. It drafts with the paper's block masks."
_SETDLM = "SetDLM 1.7B, the paper's any-order model. It was tuned on GSM8K alone, so it knows only maths word problems."
_CLASSROOM = (
    "A million parameters with {}'s masks, trained from scratch by this project. It knows only its own word problems."
)

CATALOG = {
    "smollm2-135m": Entry(
        "The real SmolLM2-135M-Instruct, untouched, plus a small drafter trained by this project. Ask it anything; "
        "it is tiny, so its answers are often wrong.",
        adapted_profile(7),
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        0.135e9,
        shipped="smollm2-135m-drafter",
    ),
    "classroom": Entry(_CLASSROOM.format("Nemotron"), block_profile(classroom=True), shipped="classroom"),
    "classroom-anyorder": Entry(
        _CLASSROOM.format("SetDLM"), aligned_profile(8, classroom=True), shipped="classroom-anyorder"
    ),
    "nemotron-3b": Entry(
        _NEMOTRON.format("3B"),
        block_profile(optional_adapter=True),
        "nvidia/Nemotron-Labs-Diffusion-3B",
        "0d51902da1f8869f83413ce642fab402fa5641e0",
        3.832e9,
    ),
    "nemotron-8b": Entry(
        _NEMOTRON.format("8B"),
        block_profile(optional_adapter=True),
        "nvidia/Nemotron-Labs-Diffusion-8B",
        "16c67f0560b912e93e0cabb6e0c4f5c3086d95fc",
        8.490e9,
    ),
    "setdlm-smax16": Entry(
        _SETDLM,
        aligned_profile(8),
        "kuleshov-group/setdlm-gsm8k-smax16",
        "555271c1ef014ecd78a5c11d1e8849a6fc721388",
        1.721e9,
    ),
    "setdlm-smax32": Entry(
        _SETDLM,
        aligned_profile(16),
        "kuleshov-group/setdlm-gsm8k-smax32",
        "fe334b030407c145e76fd3f64472fc0fc1235a86",
        1.721e9,
    ),
}
