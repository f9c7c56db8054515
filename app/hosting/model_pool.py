"""The pool holds the loaded models. It loads them on demand and keeps one large one, but on ZeroGPU it loads all."""

import threading
import time
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace

import decoding
from app.hosting.config import HostConfig
from decoding import ExplorerError, LoadError, Model
from decoding.engines import hardware
from decoding.engines.memory import return_freed_memory
from decoding.errors import DeviceError, Int8Error, NotEnoughMemoryError
from decoding.files import Json
from decoding.models.loading import locate_both
from decoding.models.locating import catalog_entry

RETRY_AFTER_SECONDS = 10
KEPT_IN_BOTH_PRECISIONS = 5e8  # A model with fewer parameters may stay loaded in int8 and float32 at once.

Variant = tuple[str, str | None]
"""A variant is a model's name, with its precision if visitors may choose that."""


@dataclass(frozen=True)
class ModelChoice:
    """The model that a visitor asked for."""

    name: str
    adapter: bool = False
    """Whether its optional adapter is on."""
    dtype: str | None = None
    may_fall_back: bool = False
    """Whether another model may stand in for it, if it cannot be loaded."""

    def applied_to(self, model: Model, config: HostConfig) -> Model:
        return replace(model if self.adapter else model.without_adapter(), longest_prompt=config.max_prompt_tokens)


@dataclass
class Loading:
    """The progress and the outcome of loading one model."""

    message: str
    fraction: float | None = None
    result: Future[Model] = field(default_factory=Future)
    failed_at: float | None = None

    def report(self, message: str, fraction: float | None) -> None:
        self.message, self.fraction = message, fraction

    def may_be_retried(self) -> bool:
        return self.failed_at is not None and time.monotonic() - self.failed_at > RETRY_AFTER_SECONDS

    def status(self) -> Json:
        if not self.result.done():
            return {"state": "loading", "text": self.message, "fraction": self.fraction}
        error = self.result.exception()
        return {"state": "failed", "text": str(error)} if error else {"state": "ready", "text": ""}


class ModelPool:
    def __init__(self, config: HostConfig, worker: Executor) -> None:
        """Weights are prepared on `worker`, the thread that also runs jobs, so that loading slows no lane's clock."""
        self._config, self._worker = config, worker
        self._models: dict[Variant, Loading] = {}
        self._lock = threading.Lock()
        self._is_frozen = False
        self.device_fault: str | None = None
        """Once the GPU has failed, this says how. It is never cleared."""

    def load_all(self) -> dict[str, Model]:
        """ZeroGPU takes its snapshot of the weights at launch, so nothing loads or unloads after this."""
        self._is_frozen = True
        for name in self._config.models:
            loading = self._models[name, None] = Loading(f"Loading {name}")
            self._load((name, None), loading)
        models = {variant[0]: self._models[variant].result.result() for variant in self.loaded()}
        # `spaces` deletes the files whose weights it has packed. A model remembers its digests once it has read them.
        for model in models.values():
            for each in filter(None, (model, model.draft_model)):
                each.digests()
        return models

    def require_sound_device(self) -> None:
        if self.device_fault:
            raise DeviceError(self.device_fault)

    def _variant(self, name: str, dtype: str | None) -> Variant:
        return name, dtype or self._config.models[name].usual_dtype

    def request(self, name: str, dtype: str | None = None) -> Loading:
        """Start loading `name`, unless it is loaded, loading, or has only just failed."""
        with self._lock:
            variant = self._variant(name, dtype)
            known = self._models.get(variant)
            if known is None or (known.may_be_retried() and not self._is_frozen):
                known = self._models[variant] = Loading(f"Loading {name}")
                threading.Thread(target=self._load, args=(variant, known), daemon=True).start()
            return known

    def status(self, name: str, dtype: str | None = None) -> Json:
        if self.device_fault:
            return {"state": "broken", "text": self.device_fault}
        loading = self._models.get(self._variant(name, dtype))
        return loading.status() if loading else {"state": "ready", "text": ""}

    def loaded(self) -> list[Variant]:
        return [variant for variant, loading in list(self._models.items()) if loading.status()["state"] == "ready"]

    def _load(self, variant: Variant, loading: Loading) -> None:
        name = variant[0]
        try:
            try:
                model = self._fetch_and_build(variant, loading)
            except NotEnoughMemoryError:
                if not self._free_others(variant):
                    raise
                model = self._fetch_and_build(variant, loading)  # What was freed loads again on demand.
            self._free_others(variant)
            loading.result.set_result(model)
        except Exception as error:  # Whoever waits must hear of it, whatever it is.
            if isinstance(error, DeviceError):
                self.device_fault = error.in_page
            loading.failed_at = time.monotonic()
            cause = error.in_page if isinstance(error, ExplorerError) else f"{name} failed to load ({error!r})."
            loading.result.set_exception(Int8Error(cause) if isinstance(error, Int8Error) else LoadError(cause))

    def _fetch_and_build(self, variant: Variant, loading: Loading) -> Model:
        """Download on this thread, so that races go on meanwhile, and then build on the worker's."""
        name, chosen_dtype = variant
        config = self._config
        hosted, dtype = config.models[name], chosen_dtype or config.dtype
        device, with_lora = hardware.choose_device(config.device), hosted.adapter is True
        locate_both(hosted.source, hosted.draft_model, device, dtype, with_lora, loading.report, config.engine)

        @hardware.explain_device_errors()
        def build() -> Model:
            model = decoding.load(
                hosted.source,
                device=config.device,
                dtype=dtype,
                adapter=hosted.adapter,
                engine=config.engine,
                progress=loading.report,
                draft_model=hosted.draft_model,
            )
            if not self._is_frozen:  # ZeroGPU has no GPU to measure until a job runs.
                loading.report("Measuring what rows cost on this machine", None)
                model.measure_costs()
            return model

        # ZeroGPU's stand-in for CUDA is active on the importing thread only.
        return build() if self._is_frozen else self._worker.submit(build).result()

    def _free_others(self, kept: Variant) -> bool:
        """Unload the other large models, and return whether there were any.

        Classroom models are a few megabytes, so they neither leave nor push another out.
        A race in progress keeps its own reference, so it is never broken by this.
        """
        large = [name for name, hosted in self._config.models.items() if not hosted.profile.classroom]
        if self._is_frozen or kept[0] not in large:
            return False
        entry = catalog_entry(self._config.models[kept[0]].source)
        if entry and entry.parameters < KEPT_IN_BOTH_PRECISIONS:
            large.remove(kept[0])
        others = [variant for variant in self.loaded() if variant[0] in large and variant != kept]
        with self._lock:
            for other in others:
                self._models.pop(other, None)
        if others:
            return_freed_memory()
        return bool(others)
