"""The catalog lists the models that have a short name. Each entry gives its model's family and tuned widths."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from decoding.core.profile import Profile
from decoding.models.families import CAUSAL, NEMOTRON, SETDLM, Family


@dataclass(frozen=True)
class Entry:
    """An entry holds all that is known of a model before any of its files are here."""

    about: str
    """The page shows these sentences beside the model's name."""
    family: Family
    profile: Profile
    """It describes the model with the drafter and the draft model that come with it, and holds its tuned widths."""
    repo: str | None = None
    """This is the Hub id. It is None for a model whose weights ship with the package."""
    revision: str | None = None
    parameters: float = 0
    shipped: str | None = None
    """This folder of assets/models holds the model, or the drafter of a Hub model."""
    draft_model: str | None = None
    """This is the short name of the draft model that loads with it."""
    cpu_dtype: str | None = None
    """On a CPU, this dtype takes the place of float32 as the default."""


_CLASSROOM_WIDTHS = {"linear": 15, "packed": 15}
_ABOUT_NEMOTRON = (
    "NVIDIA's Nemotron-Labs-Diffusion {}, one of the paper's models. It drafts with the paper's block masks."
)
_ABOUT_SETDLM = (
    "SetDLM 1.7B, the paper's any-order model. It was tuned on GSM8K alone, so it knows only maths word problems."
)
_ABOUT_CLASSROOM = (
    "A million parameters with {}'s masks, trained from scratch by this project. It knows only its own word problems."
)

_ENTRIES = {
    "smollm2-135m": Entry(
        about="The real SmolLM2-135M-Instruct, untouched, plus a small drafter trained by this project. Ask it "
        "anything; it is tiny, so its answers are often wrong.",
        family=CAUSAL,
        profile=Profile("adapted", masks=7, tuned_widths={"linear": 4, "quadratic": 1, "packed": 3}),
        repo="HuggingFaceTB/SmolLM2-135M-Instruct",
        revision="12fd25f77366fa6b3b4b768ec3050bf629380bac",
        parameters=0.135e9,
        shipped="smollm2-135m-drafter",
    ),
    "smollm2-1.7b": Entry(
        about="SmolLM2-1.7B-Instruct, which gives sensible answers, plus a small drafter trained by this project. The "
        "135M model is its draft model.",
        family=CAUSAL,
        profile=Profile("adapted", masks=5, draft_model=True, tuned_widths={"linear": 4, "quadratic": 1, "packed": 4}),
        repo="HuggingFaceTB/SmolLM2-1.7B-Instruct",
        revision="31b70e2e869a7173562077fd711b654946d38674",
        parameters=1.711e9,
        shipped="smollm2-1.7b-drafter",
        draft_model="smollm2-135m",
        cpu_dtype="int8",
    ),
    "classroom": Entry(
        about=_ABOUT_CLASSROOM.format("Nemotron"),
        family=NEMOTRON,
        profile=Profile("block", classroom=True, draft_model=True, tuned_widths=_CLASSROOM_WIDTHS),
        shipped="classroom",
        draft_model="classroom-small",
    ),
    "classroom-small": Entry(
        about="The classroom model's draft model: two narrow layers, trained on the same word problems.",
        family=NEMOTRON,
        profile=Profile("block", classroom=True, tuned_widths=_CLASSROOM_WIDTHS),
        shipped="classroom-small",
    ),
    "classroom-anyorder": Entry(
        about=_ABOUT_CLASSROOM.format("SetDLM"),
        family=SETDLM,
        profile=Profile("aligned", window=8, classroom=True),
        shipped="classroom-anyorder",
    ),
    "nemotron-3b": Entry(
        about=_ABOUT_NEMOTRON.format("3B"),
        family=NEMOTRON,
        profile=Profile("block", optional_adapter=True),
        repo="nvidia/Nemotron-Labs-Diffusion-3B",
        revision="0d51902da1f8869f83413ce642fab402fa5641e0",
        parameters=3.832e9,
    ),
    "nemotron-8b": Entry(
        about=_ABOUT_NEMOTRON.format("8B"),
        family=NEMOTRON,
        profile=Profile("block", optional_adapter=True),
        repo="nvidia/Nemotron-Labs-Diffusion-8B",
        revision="16c67f0560b912e93e0cabb6e0c4f5c3086d95fc",
        parameters=8.490e9,
    ),
    "setdlm-smax16": Entry(
        about=_ABOUT_SETDLM,
        family=SETDLM,
        profile=Profile("aligned", window=8),
        repo="kuleshov-group/setdlm-gsm8k-smax16",
        revision="555271c1ef014ecd78a5c11d1e8849a6fc721388",
        parameters=1.721e9,
    ),
    "setdlm-smax32": Entry(
        about=_ABOUT_SETDLM,
        family=SETDLM,
        profile=Profile("aligned", window=16),
        repo="kuleshov-group/setdlm-gsm8k-smax32",
        revision="fe334b030407c145e76fd3f64472fc0fc1235a86",
        parameters=1.721e9,
    ),
}
CATALOG = {name: replace(entry, profile=replace(entry.profile, built_in=name)) for name, entry in _ENTRIES.items()}
"""The entries are listed by short name, and each profile carries that name as `built_in`."""


def classroom_widths(family: Family) -> Mapping[str, int]:
    """Return the widths for a classroom model that a user trained, which are those of the shipped one."""
    for entry in CATALOG.values():
        if entry.profile.classroom and entry.family is family:
            return entry.profile.tuned_widths
    return {}
