"""Every trainer shares this optimisation loop, with its time budget, its learning-rate schedule and its resuming."""

import io
import pickle
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from decoding.engines.hardware import has_bfloat16
from decoding.errors import InputError, RunError
from decoding.files import write_atomically

Report = Callable[[str, float | None], None]
"""A report is given what is happening, and the fraction that is done if that is known."""

STATE_FILE = "training-state.pt"
SAVE_EVERY_SECONDS = 60
WARM_UP_STEPS = 20
DECAY_SHARE = 0.6
"""The learning rate falls in a straight line to zero over this last share of the budget."""
MOST_FAILURES_IN_A_ROW = 10
SMOOTHING_STEPS = 100  # The reported loss is a moving average over about this many steps.


@dataclass(frozen=True)
class Budget:
    """Training ends at whichever limit comes first. Both count earlier runs into the same folder."""

    minutes: float
    steps: int | None = None
    deadline: float = float("inf")
    """The deadline is on `time.monotonic`'s clock. Unlike `minutes`, it counts loading and saving too."""

    def used(self, seconds: float, steps: int) -> float:
        """Return the share of the budget that this much work takes."""
        return max(seconds / (60 * self.minutes), steps / self.steps if self.steps else 0)

    def less(self, minutes: float) -> "Budget":
        """Return the budget that leaves this many minutes for a later stage."""
        return Budget(self.minutes - minutes, self.steps, self.deadline - 60 * minutes)


def training_dtype(device: str) -> torch.dtype:
    """Return BF16 where the hardware supports it, and else float32. Emulated BF16 products are far slower."""
    is_quick = torch.cpu._is_avx512_bf16_supported() if device == "cpu" else has_bfloat16(device)
    return torch.bfloat16 if is_quick else torch.float32


def optimise(
    optimisers: list[torch.optim.Optimizer],
    loss_at: Callable[[int], Tensor],
    *,
    budget: Budget,
    state_path: Path,
    recipe: dict[str, Any],
    publish: Callable[[dict[str, Any]], None],
    report: Report,
    seconds: float = 0.0,
) -> None:
    """Minimise `loss_at(step)`, calling `publish` with each checkpoint so that the folder is always usable.

    `recipe` identifies the run: a state saved under another recipe is refused. `seconds` is budget already spent.
    A step whose loss or gradient is not finite is skipped, and weights that are not finite are never saved.
    """
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]
    rates = [group["lr"] for group in groups]
    parameters = [parameter for group in groups for parameter in group["params"]]
    step = failures = 0
    smoothed = 0.0
    if state_path.exists():
        state = saved_state(state_path)
        require_same_recipe(state_path.parent, state["recipe"], recipe)
        step, seconds, smoothed = state["step"], state["seconds"], state["loss"]
        for parameter, saved in zip(parameters, state["parameters"], strict=True):
            parameter.data.copy_(saved)
        for optimiser, saved in zip(optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        # Loading has replaced the groups with new dictionaries.
        groups = [group for optimiser in optimisers for group in optimiser.param_groups]

    def save() -> None:
        if not all(parameter.isfinite().all() for parameter in parameters):
            raise _diverged(step)
        content = io.BytesIO()
        progress = {"recipe": recipe, "step": step, "seconds": seconds, "loss": smoothed}
        torch.save(progress | {"parameters": parameters, "optimisers": [o.state_dict() for o in optimisers]}, content)
        write_atomically(state_path, content.getvalue())
        publish({"steps": step, "minutes": round(seconds / 60, 1), "loss": round(smoothed, 4)})

    def another_step_fits(step_seconds: float) -> bool:
        return budget.used(seconds + step_seconds, step) < 1 and time.monotonic() + step_seconds < budget.deadline

    saved_at = seconds
    try:
        last_step_seconds = 0.0
        while step == 0 or another_step_fits(last_step_seconds):
            used = budget.used(seconds, step)
            started = time.perf_counter()
            for group, rate in zip(groups, rates, strict=True):
                group["lr"] = rate * max(0.0, min(1, (step + 1) / WARM_UP_STEPS, (1 - used) / DECAY_SHARE))
            loss = loss_at(step)
            loss.backward()
            is_finite = (loss + torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)).isfinite()
            step += 1
            failures = 0 if is_finite else failures + 1
            if failures == MOST_FAILURES_IN_A_ROW:
                raise _diverged(step)
            for optimiser in optimisers:
                if is_finite:
                    optimiser.step()
                optimiser.zero_grad()
            if is_finite:
                smoothed += (loss.item() - smoothed) / min(step, SMOOTHING_STEPS)
            last_step_seconds = time.perf_counter() - started
            seconds += last_step_seconds
            report(f"step {step}, loss {smoothed:.3f}", min(1.0, budget.used(seconds, step)))
            if seconds - saved_at > SAVE_EVERY_SECONDS:
                save()
                saved_at = seconds
    except KeyboardInterrupt:
        save()
        raise
    save()


def _diverged(step: int) -> RunError:
    return RunError(
        f"Training stopped at step {step}, because its numbers were no longer finite. Whatever it had saved before is "
        "kept. Run `packed-ss check` on the model, or train with another --seed in another --out."
    )


def saved_state(path: Path) -> Any:
    """Return what `optimise` saved at `path`, or raise `InputError` if the file is damaged."""
    try:
        return torch.load(path, map_location="cpu", weights_only=True)
    except (OSError, RuntimeError, EOFError, KeyError, pickle.UnpicklingError):
        raise InputError(
            f"{path} is truncated or damaged, so this run cannot resume. What it had trained still works; "
            f"to go on from a drafter, name its folder with --start-from and choose another --out."
        ) from None


def require_same_recipe(folder: Path, saved: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Refuse to resume a run under other settings, and name those that differ."""
    if changed := sorted(key for key in saved.keys() | wanted.keys() if saved.get(key) != wanted.get(key)):
        raise InputError(
            f"{folder} holds a run with other settings ({', '.join(changed)}). "
            "Repeat those settings to resume it, or choose another --out."
        )
