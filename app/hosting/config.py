"""What the host has decided: the models on offer, and the limits."""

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
"""Models that can draft, best first. If a default cannot be loaded, the next one that is offered takes its place."""
PUBLIC_JOB_SECONDS = 120
OPEN_ROOM = "This room is open: while others wait, they may watch your race, with your prompt and conversation."
CPU_MODELS = ["smollm2-135m", "smollm2-1.7b", "classroom", "classroom-anyorder"]
ZERO_GPU_MODELS = ["smollm2-135m", "classroom", "classroom-anyorder"]
GPU_MODELS = [name for name in CATALOG if name != "classroom-small"]


@dataclass(frozen=True)
class HostedModel:
    source: str
    adapter: bool | str | None
    profile: Profile
    about: str
    draft_model: DraftSource = None
    dtypes: tuple[str, ...] = ()
    """The precisions that visitors may choose between, if there is a choice. The quickest is first."""
    usual_dtype: str | None = None
    """Which of those a link or a caller gets, if it names none. It is the one that `decoding.load` gives."""

    @property
    def quickest_dtype(self) -> str | None:
        return next(iter(self.dtypes), None)


@dataclass(frozen=True)
class HostConfig:
    models: dict[str, HostedModel]
    """By the name that visitors see. The first is the default. Nothing else can be loaded from the page."""
    device: str | None = None
    dtype: str | None = None
    engine: str = "auto"
    host: str = "127.0.0.1"
    port: int | None = None
    adapter_on: bool = False
    max_new_tokens: int = 2048
    max_prompt_tokens: int = limits.MAX_PROMPT_TOKENS
    benchmark_prompts: int = 20
    queue_size: int = 1000
    queue_seconds: int = 900
    """The work that may wait. This is what bounds the queue; `queue_size` only guards the memory."""
    jobs_per_visitor: int = 5
    job_seconds: int = 0
    """A job's time budget; 0 for none."""
    gpu_seconds: int = 78
    """The longest job on ZeroGPU. The platform asks for 1.5 times this, and an anonymous visitor has 120 s a day."""
    open_room: bool = False
    """Whether visitors may watch each other's races."""
    notices: tuple[str, ...] = ()
    """What the host and the visitors should know about this machine."""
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
    text = os.environ.get(name, "").strip()
    return limits.whole_number(
        name, int(text) if text.isdecimal() and len(text) < 12 else text or default, lowest, highest
    )


def _is_loopback(host: str) -> bool:
    return host in ("localhost", "::1", "[::1]") or host.startswith("127.")


def _hosted(
    source: str, adapter: bool | str | None, draft_model: DraftSource, device: str, dtype: str | None, engine: str
) -> HostedModel:
    """Raises `NotEnoughMemoryError` for a model that does not fit."""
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
    """Each model once, under the end of its path. Where that name is taken, it gets as much more as tells it apart."""
    named: dict[str, str] = {}
    by_place = {Path(source) if source in CATALOG else Path(source).resolve(): source for source in reversed(sources)}
    for place, source in sorted(by_place.items(), key=lambda pair: sources.index(pair[1])):
        endings = ("/".join(place.parts[-count:]) for count in range(1, len(place.parts) + 1))
        named[next((ending for ending in endings if ending not in named), f"{source} (built in)")] = source
    return named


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
    """The arguments, completed from the environment and the hardware."""
    target = hardware.choose_device(device)
    require_engine_for(hardware.choose_dtype(dtype, target), engine)
    listed = models or [name.strip() for name in os.environ.get("PACKED_SS_MODELS", "").split(",") if name.strip()]
    default = model or (listed[0] if listed else default_model(target, dtype))
    # ZeroGPU loads everything that is offered at start-up, so it offers less.
    usual = ZERO_GPU_MODELS if hardware.on_zero_gpu() else CPU_MODELS if target == "cpu" else GPU_MODELS
    hosted: dict[str, HostedModel] = {}
    notices = [unused] if device is None and (unused := hardware.unusable_gpu()) else []
    for name, source in _named([default, *(listed or usual)]).items():
        try:
            extras = (adapter, draft_model) if source == default else (None, None)
            hosted[name] = _hosted(source, *extras, target, dtype, engine)
        except NotEnoughMemoryError as error:
            if source == model:
                raise
            if listed:
                notices.append(f"{name} is not offered. {error}")
    if not hosted:
        raise NotEnoughMemoryError(notices[-1])
    address = host or os.environ.get("GRADIO_SERVER_NAME") or HostConfig.host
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
        hub_page=f"https://huggingface.co/spaces/{space}" if (space := os.environ.get("SPACE_ID")) else None,
    )
