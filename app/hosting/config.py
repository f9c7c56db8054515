"""What the host has decided: the models on offer, and the limits."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from decoding import limits
from decoding.engines import hardware
from decoding.errors import InputError, unknown_name
from decoding.models.catalog import CATALOG, Profile
from decoding.models.loading import ENGINES, catalog_entry, profile_of
from decoding.races.settings import DEFAULT_NEW_TOKENS

FALLBACK_MODEL = "classroom"
CPU_MODELS = ["smollm2-135m", "classroom", "classroom-anyorder"]


@dataclass(frozen=True)
class HostedModel:
    source: str
    adapter: bool | str | None
    profile: Profile
    about: str


@dataclass(frozen=True)
class HostConfig:
    models: dict[str, HostedModel]
    """By the name that visitors see. The first is the default. Nothing else can be loaded from the page."""
    device: str | None = None
    dtype: str | None = None
    engine: str = "auto"
    host: str | None = None
    port: int | None = None
    adapter_on: bool = False
    max_new_tokens: int = 2048
    max_prompt_tokens: int = limits.MAX_PROMPT_TOKENS
    benchmark_prompts: int = 20
    queue_size: int = 32
    password: str | None = field(default=None, repr=False)

    @property
    def default_model(self) -> str:
        return next(iter(self.models))

    @property
    def default_new_tokens(self) -> int:
        return min(DEFAULT_NEW_TOKENS, self.max_new_tokens)

    def hosted(self, name: object) -> HostedModel:
        if not isinstance(name, str) or name not in self.models:
            raise unknown_name("model", name, self.models)
        return self.models[name]


def _setting(name: str, default: int, highest: int) -> int:
    text = os.environ.get(name, "").strip()
    return limits.whole_number(name, int(text) if text.isdecimal() and len(text) < 12 else text or default, 1, highest)


def _offer(source: str, adapter: bool | str | None) -> HostedModel:
    entry, profile = catalog_entry(source), profile_of(source, adapter)
    if adapter is True and not profile.optional_adapter:
        raise InputError(f"--adapter alone is Nemotron's proposal-only LoRA, and {source} has none. Leave it out.")
    about = entry.about if entry and not isinstance(adapter, str) else "A model chosen by this page's host."
    # The optional LoRA is always loaded, so that the page's switch costs nothing.
    return HostedModel(source, adapter or profile.optional_adapter or None, profile, about)


def host_config(
    model: str | None = None,
    models: list[str] | None = None,
    adapter: bool | str | None = None,
    device: str | None = None,
    dtype: str | None = None,
    engine: str = "auto",
    host: str | None = None,
    port: int | None = None,
) -> HostConfig:
    """The arguments, completed from the environment and the hardware."""
    target = hardware.choose_device(device)
    hardware.choose_dtype(dtype, "cpu", "causal")
    if engine not in ENGINES:
        raise unknown_name("engine", engine, ENGINES)
    listed = models or [name.strip() for name in os.environ.get("PACKED_SS_MODELS", "").split(",") if name.strip()]
    default = model or (listed[0] if listed else hardware.default_model(target))
    # ZeroGPU loads everything that is offered at start-up, so it offers less.
    usual = list(CATALOG) if target != "cpu" and not hardware.on_zero_gpu() else CPU_MODELS
    offers: dict[str, HostedModel] = {}
    for source in dict.fromkeys([default, *(listed or usual)]):
        name = source if source in CATALOG else Path(source).resolve().name
        offers.setdefault(name, _offer(source, adapter if source == default else None))
    return HostConfig(
        offers,
        device,
        dtype,
        engine,
        host,
        port=None if port is None else limits.whole_number("--port", port, 1, 65535),
        adapter_on=bool(adapter),
        max_new_tokens=_setting("PACKED_SS_MAX_NEW_TOKENS", HostConfig.max_new_tokens, limits.MAX_NEW_TOKENS),
        max_prompt_tokens=_setting("PACKED_SS_MAX_PROMPT_TOKENS", limits.MAX_PROMPT_TOKENS, limits.MAX_PROMPT_TOKENS),
        benchmark_prompts=_setting("PACKED_SS_BENCHMARK_PROMPTS", HostConfig.benchmark_prompts, 1000),
        queue_size=_setting("PACKED_SS_QUEUE_SIZE", HostConfig.queue_size, 1000),
        password=os.environ.get("PACKED_SS_PASSWORD") or None,
    )
