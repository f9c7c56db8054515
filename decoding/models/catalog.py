"""The models that have a short name."""

from dataclasses import dataclass, replace

from decoding.core.profile import Profile


@dataclass(frozen=True)
class Entry:
    about: str
    profile: Profile
    repo: str | None = None
    revision: str | None = None
    parameters: float = 0
    shipped: str | None = None
    """The folder of assets/models that holds the model, or the drafter of a Hub model."""
    draft_model: str | None = None
    cpu_dtype: str | None = None
    """The default on a CPU, where it is not float32."""


_NEMOTRON = "NVIDIA's Nemotron-Labs-Diffusion {}, one of the paper's models. It drafts with the paper's block masks."
_SETDLM = "SetDLM 1.7B, the paper's any-order model. It was tuned on GSM8K alone, so it knows only maths word problems."
_CLASSROOM = (
    "A million parameters with {}'s masks, trained from scratch by this project. It knows only its own word problems."
)

CATALOG = {
    "smollm2-135m": Entry(
        "The real SmolLM2-135M-Instruct, untouched, plus a small drafter trained by this project. Ask it anything; "
        "it is tiny, so its answers are often wrong.",
        Profile("adapted", masks=7),
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        0.135e9,
        shipped="smollm2-135m-drafter",
    ),
    "smollm2-1.7b": Entry(
        "SmolLM2-1.7B-Instruct, which gives sensible answers, plus a small drafter trained by this project. The 135M "
        "model is its draft model.",
        Profile("adapted", masks=5, draft_model=True),
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        "31b70e2e869a7173562077fd711b654946d38674",
        1.711e9,
        shipped="smollm2-1.7b-drafter",
        draft_model="smollm2-135m",
        cpu_dtype="int8",
    ),
    "classroom": Entry(
        _CLASSROOM.format("Nemotron"),
        Profile("block", classroom=True, draft_model=True),
        shipped="classroom",
        draft_model="classroom-small",
    ),
    "classroom-small": Entry(
        "The classroom model's draft model: two narrow layers, trained on the same word problems.",
        Profile("block", classroom=True),
        shipped="classroom-small",
    ),
    "classroom-anyorder": Entry(
        _CLASSROOM.format("SetDLM"), Profile("aligned", window=8, classroom=True), shipped="classroom-anyorder"
    ),
    "nemotron-3b": Entry(
        _NEMOTRON.format("3B"),
        Profile("block", optional_adapter=True),
        "nvidia/Nemotron-Labs-Diffusion-3B",
        "0d51902da1f8869f83413ce642fab402fa5641e0",
        3.832e9,
    ),
    "nemotron-8b": Entry(
        _NEMOTRON.format("8B"),
        Profile("block", optional_adapter=True),
        "nvidia/Nemotron-Labs-Diffusion-8B",
        "16c67f0560b912e93e0cabb6e0c4f5c3086d95fc",
        8.490e9,
    ),
    "setdlm-smax16": Entry(
        _SETDLM,
        Profile("aligned", window=8),
        "kuleshov-group/setdlm-gsm8k-smax16",
        "555271c1ef014ecd78a5c11d1e8849a6fc721388",
        1.721e9,
    ),
    "setdlm-smax32": Entry(
        _SETDLM,
        Profile("aligned", window=16),
        "kuleshov-group/setdlm-gsm8k-smax32",
        "fe334b030407c145e76fd3f64472fc0fc1235a86",
        1.721e9,
    ),
}
CATALOG = {name: replace(entry, profile=replace(entry.profile, built_in=name)) for name, entry in CATALOG.items()}
