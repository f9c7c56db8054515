"""The host's settings say which models are offered, and set the limits."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from decoding import limits
from decoding.core.profile import Profile
from decoding.engines import hardware
from decoding.engines.choice import int8_is_quickest, require_engine_for
from decoding.errors import InputError, NotEnoughMemoryError, unknown_name
from decoding.models.catalog import CATALOG
from decoding.models.loading import DraftSource, profile_of
from decoding.models.locating import catalog_entry, default_model, require_memory_for
from decoding.races.settings import DEFAULT_NEW_TOKENS

FALLBACK_MODEL = "classroom"
LARGE_STAND_INS = ["nemotron-3b", "smollm2-1.7b"]
STAND_INS = [*LARGE_STAND_INS, "smollm2-135m", FALLBACK_MODEL]
"""These models can draft, best first. If a default cannot be loaded, the next that is offered takes its place."""
MOST_DIGITS = 12
PUBLIC_JOB_SECONDS = 120
OPEN_ROOM = "This room is open: while others wait, they may watch your race, with your prompt and conversation."
CPU_MODELS = ["smollm2-135m", "smollm2-1.7b", "classroom", "classroom-anyorder"]
ZERO_GPU_MODELS = ["smollm2-135m", "classroom", "classroom-anyorder"]
GPU_MODELS = [name for name in CATALOG if name != "classroom-small"]


@dataclass(frozen=True)
class HostedModel:
    source: str
    """The short name, Hub id or folder that `decoding.load` is given. So are `adapter` and `draft_model`."""
    adapter: bool | str | None
    profile: Profile
    about: str
    draft_model: DraftSource = None
    dtypes: tuple[str, ...] = ()
    """Visitors may choose between these precisions, of which the first is quickest. It is empty if they may not."""
    usual_dtype: str | None = None
    """A link or a caller that names no precision gets this one, which is also the default of `decoding.load`."""

    @property
    def quickest_dtype(self) -> str | None:
        return next(iter(self.dtypes), None)


@dataclass(frozen=True)
class HostConfig:
    models: dict[str, HostedModel]
    """The keys are the names that visitors see, and the first is the default. The page can load nothing else."""
    device: str | None = None
    dtype: str | None = None
    engine: str = "auto"
    host: str = "127.0.0.1"
    port: int | None = None
    adapter_on: bool = False
    """Whether the page starts with Nemotron's proposal-only LoRA switched on."""
    max_new_tokens: int = 2048
    max_prompt_tokens: int = limits.MAX_PROMPT_TOKENS
    benchmark_prompts: int = 20
    queue_size: int = 1000
    queue_seconds: int = 900
    """This much estimated work may wait. It is what bounds the queue, and `queue_size` only guards the memory."""
    jobs_per_visitor: int = 5
    job_seconds: int = 0
    """A job is cut short after this much of the model's time. With 0 it never is."""
    gpu_seconds: int = 78
    """No job on ZeroGPU may be longer. The platform reserves 1.5 times this, and an anonymous visitor has 120 s."""
    open_room: bool = False
    """Whether visitors may watch each other's races."""
    notices: tuple[str, ...] = ()
    """These sentences about this machine are shown to the host and to every visitor."""
    password: str | None = field(default=None, repr=False)
    hub_page: str | None = None
    """A Space's page on huggingface.co. Signing in counts towards a visitor's ZeroGPU quota only there."""

    @property
    def default_model(self) -> str:
        return next(iter(self.models))

    @property
    def default_new_tokens(self) -> int:
        return min(DEFAULT_NEW_TOKENS, self.max_new_tokens)

    def stand_in_for(self, name: str) -> str | None:
        """Return the next best model that is offered. One that a visitor chose over the default has none."""
        # A large model is replaced only where the host had made it, or a larger one, the default.
        if name in LARGE_STAND_INS and self.default_model not in STAND_INS[: STAND_INS.index(name) + 1]:
            return None
        later = STAND_INS[STAND_INS.index(name) + 1 :] if name in STAND_INS else []
        return next((other for other in later if other in self.models), None)

    def hosted(self, name: object) -> HostedModel:
        if not isinstance(name, str) or name not in self.models:
            raise unknown_name("model", name, self.models)
        return self.models[name]


def _setting(name: str, default: int, highest: int, lowest: int = 1) -> int:
    """Read a whole number from the environment."""
    text = os.environ.get(name, "").strip()
    if not text:
        return limits.whole_number(name, default, lowest, highest)
    is_number = text.isdecimal() and len(text) < MOST_DIGITS
    return limits.whole_number(name, int(text) if is_number else text, lowest, highest)


def _is_loopback(host: str) -> bool:
    return host in ("localhost", "::1", "[::1]") or host.startswith("127.")


def _hosted(
    source: str, adapter: bool | str | None, draft_model: DraftSource, device: str, dtype: str | None, engine: str
) -> HostedModel:
    """Describe one model without loading it. Raise `NotEnoughMemoryError` if it does not fit."""
    if entry := catalog_entry(source):
        require_memory_for(source, entry, device, dtype, engine)
    profile = profile_of(source, adapter, device, dtype, draft_model)
    if adapter is True and not profile.optional_adapter:
        raise InputError(f"--adapter alone is Nemotron's proposal-only LoRA, and {source} has none. Leave it out.")
    about = entry.about if entry and not isinstance(adapter, str) else "A model chosen by this page's host."
    # The optional LoRA is always loaded, so that the page's switch costs nothing.
    hosted = HostedModel(source, adapter or profile.optional_adapter or None, profile, about, draft_model)
    if entry and entry.repo and entry.shipped and dtype is None and int8_is_quickest(device, engine):
        return replace(hosted, dtypes=("int8", "float32"), usual_dtype=entry.cpu_dtype or "float32")
    return hosted


def _named(sources: list[str]) -> dict[str, str]:
    """Name each model by the end of its path. Where that name is taken, add as much of the path as tells it apart."""
    by_path: dict[Path, str] = {}
    for source in sources:
        by_path.setdefault(Path(source) if source in CATALOG else Path(source).resolve(), source)
    named: dict[str, str] = {}
    for path, source in by_path.items():
        endings = ("/".join(path.parts[-count:]) for count in range(1, len(path.parts) + 1))
        free_endings = (ending for ending in endings if ending not in named)
        named[next(free_endings, f"{source} (built in)")] = source
    return named


def _usual_models(device: str) -> list[str]:
    if hardware.on_zero_gpu():
        return ZERO_GPU_MODELS  # ZeroGPU loads everything that is offered at start-up, so it offers less.
    return CPU_MODELS if device == "cpu" else GPU_MODELS


def host_config(
    model: str | None = None,
    models: list[str] | None = None,
    adapter: bool | str | None = None,
    device: str | None = None,
    dtype: str | None = None,
    engine: str = "auto",
    host: str | None = None,
    port: int | None = None,
    draft_model: DraftSource = None,
) -> HostConfig:
    """Complete the arguments from the environment and the hardware."""
    target = hardware.choose_device(device)
    require_engine_for(hardware.choose_dtype(dtype, target), engine)
    listed = models or [name.strip() for name in os.environ.get("PACKED_SS_MODELS", "").split(",") if name.strip()]
    default = model or (listed[0] if listed else default_model(target, dtype))
    hosted: dict[str, HostedModel] = {}
    gpu_notice = hardware.unusable_gpu() if device is None else None
    notices = [gpu_notice] if gpu_notice else []
    for name, source in _named([default, *(listed or _usual_models(target))]).items():
        try:
            if source == default:
                hosted[name] = _hosted(source, adapter, draft_model, target, dtype, engine)
            else:
                hosted[name] = _hosted(source, None, None, target, dtype, engine)
        except NotEnoughMemoryError as error:
            if source == model:
                raise
            if listed:
                notices.append(f"{name} is not offered. {error}")
    if not hosted:
        raise NotEnoughMemoryError(notices[-1])
    address = host or os.environ.get("GRADIO_SERVER_NAME") or HostConfig.host
    space = os.environ.get("SPACE_ID")
    open_room = bool(_setting("PACKED_SS_OPEN_ROOM", 0, 1, 0))
    if open_room:
        notices.append(OPEN_ROOM)
    return HostConfig(
        hosted,
        device,
        dtype,
        engine,
        address,
        port=None if port is None else limits.whole_number("--port", port, 1, 65535),
        adapter_on=bool(adapter),
        max_new_tokens=_setting("PACKED_SS_MAX_NEW_TOKENS", HostConfig.max_new_tokens, limits.MAX_NEW_TOKENS),
        max_prompt_tokens=_setting("PACKED_SS_MAX_PROMPT_TOKENS", limits.MAX_PROMPT_TOKENS, limits.MAX_PROMPT_TOKENS),
        benchmark_prompts=_setting("PACKED_SS_BENCHMARK_PROMPTS", HostConfig.benchmark_prompts, 1000),
        queue_size=_setting("PACKED_SS_QUEUE_SIZE", HostConfig.queue_size, 1000),
        queue_seconds=_setting("PACKED_SS_QUEUE_SECONDS", HostConfig.queue_seconds, 86_400),
        jobs_per_visitor=_setting("PACKED_SS_JOBS_PER_VISITOR", HostConfig.jobs_per_visitor, 1000),
        job_seconds=_setting("PACKED_SS_JOB_SECONDS", 0 if _is_loopback(address) else PUBLIC_JOB_SECONDS, 86_400, 0),
        gpu_seconds=_setting("PACKED_SS_GPU_SECONDS", HostConfig.gpu_seconds, 86_400),
        open_room=open_room,
        notices=tuple(notices),
        password=os.environ.get("PACKED_SS_PASSWORD") or None,
        hub_page=f"https://huggingface.co/spaces/{space}" if space else None,
    )
