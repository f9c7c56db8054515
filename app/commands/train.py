"""Train a drafter for a causal LM, or a classroom model from scratch. The same command resumes a run."""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock, Timeout

from app.commands import outputs, progress_bar, say
from app.commands.prompting import add_conversation_arguments, add_file_arguments, file_request, template_options
from app.exports.text import printable
from decoding import Model, limits, load
from decoding.assets import asset
from decoding.core.profile import CANNOT_BRANCH
from decoding.engines import hardware, memory
from decoding.engines.stock_check import best_caching
from decoding.errors import InputError, NotEnoughMemoryError
from decoding.files import explain_write_errors, require_writable, write_atomically
from decoding.models.drafters import DRAFTER_CONFIG, MARKS_FILE, load_drafter, save_drafter, trained_on
from decoding.models.families import Opening, open_checkpoint
from decoding.models.locating import catalog_entry, locate, locate_drafter
from decoding.network.stock import StockNetwork
from decoding.training.answers import held_out_prompts
from decoding.training.classroom import train_classroom
from decoding.training.drafter import DrafterRecipe, DrafterRun, bytes_to_train, fresh_drafter, require_resumable
from decoding.training.judging import judge
from decoding.training.loop import STATE_FILE, Budget, Report
from decoding.training.model_card import write_card
from decoding.training.prompts import PromptsToTrainOn

MAX_PROMPT_TOKENS = 1024
"""Training has this limit because answers are generated in batches, and each holds its whole prompt."""
GPU_BATCH = 8
DRAFTER_FILES = (DRAFTER_CONFIG, "drafter-*.safetensors", "head-*.safetensors")
CLASSROOM_FILES = ("config.json", "model.safetensors", "pytorch_model.bin", "*token*.json", "chat_template.jinja")
JUDGING_SHARE = 0.1
"""This share of the time budget is kept for judging the drafter on held-out prompts."""
MOST_JUDGING_MINUTES = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    defaults = DrafterRecipe()
    parser.add_argument("--model", required=True, help="the base LM (name, Hub id or folder), or a classroom model")
    parser.add_argument(
        "--prompts", type=Path, help="for a drafter: prompts like those it will see (default: 8,000 everyday ones)"
    )
    add_file_arguments(parser)
    add_conversation_arguments(parser)
    parser.add_argument("--out", type=Path, required=True, help="the folder to write, usable from the first minute on")
    parser.add_argument(
        "--minutes", type=float, default=45, help="the time budget, earlier runs included (default: 45)"
    )
    outputs.add_overwrite_argument(parser)
    parser.add_argument("--steps", type=int, help="also stop after this many steps")
    parser.add_argument(
        "--masks", type=int, default=defaults.masks, help="the widest Packed-SS is one more (default: 7)"
    )
    parser.add_argument("--rank", type=int, default=defaults.rank, help="of the LoRA (default: 128)")
    parser.add_argument("--batch", type=int, help=f"answers in one step (default: 1, or {GPU_BATCH} on a GPU)")
    parser.add_argument("--start-from", help="a drafter's folder or Hub id to go on from; its masks and rank are kept")
    parser.add_argument("--answer-tokens", type=int, default=defaults.answer_tokens, help="default: 160")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", help="cpu, cuda, cuda:N or mps")


def run(options: argparse.Namespace) -> None:
    minutes = limits.real_number("--minutes", options.minutes, 0.001, 10**6)
    steps = None if options.steps is None else limits.whole_number("--steps", options.steps, 1, 10**9)
    budget = Budget(minutes, steps, time.monotonic() + 60 * minutes)
    seed = limits.whole_number("--seed", options.seed, 0, limits.MAX_SEED)
    device = hardware.choose_device(options.device)
    folder = options.out
    entry = catalog_entry(options.model)
    is_classroom = entry is not None and entry.profile.classroom
    _require_free(options, CLASSROOM_FILES if is_classroom else DRAFTER_FILES)
    with progress_bar() as report, hardware.explain_device_errors():
        if is_classroom:
            if options.prompts or options.start_from:
                raise InputError(
                    "A classroom model trains from scratch on its own generated task. "
                    "Leave --prompts and --start-from out."
                )
            with _only_writer(options, CLASSROOM_FILES):
                train_classroom(options.model, folder, budget=budget, seed=seed, device=device, report=report)
            verdict = ""
            flags = f"--model {folder}"
        else:
            verdict = _train_drafter(options, budget, seed, device, report)
            flags = f"--model {options.model} --adapter {folder}"
    print(printable(f'{verdict or "Done."}\nRace it with: packed-ss race "PROMPT" {flags}'))


def _require_free(options: argparse.Namespace, patterns: tuple[str, ...]) -> None:
    """Refuse to write over the user's files that match `patterns`.

    What a run wrote is its own only while it can resume. A finished drafter with no training state is somebody's work.
    """
    folder: Path = options.out
    names = [path.name for pattern in patterns for path in folder.glob(pattern)]
    require_writable(folder / STATE_FILE)
    if (folder / STATE_FILE).exists():
        # A run that was killed had no chance to note its files.
        out = outputs.Outputs(options, folder, ledger_in_folder=True)
        out.require_free(filter(out.is_noted, names))
    else:  # The cache's ledger has no entry for a drafter, so every one of these counts as the user's.
        outputs.Outputs(options, folder, ledger_in_folder=False).require_free(names)


@contextmanager
def _only_writer(options: argparse.Namespace, patterns: tuple[str, ...]) -> Iterator[None]:
    """Lock the folder against a second run, and note the files that match `patterns` as ours once this one stops."""
    folder: Path = options.out
    with explain_write_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            claim = FileLock(folder / ".training.lock").acquire(timeout=0)
        except Timeout:
            raise InputError(f"Training is already running in {folder}. Wait, or choose another --out.") from None
    with claim, outputs.Outputs(options, folder, ledger_in_folder=True).rewriting(patterns):
        yield


def _train_drafter(options: argparse.Namespace, budget: Budget, seed: int, device: str, report: Report) -> str:
    """Train a drafter for the base model, and return the verdict on whether it helps."""
    options.prompts = options.prompts or asset("training-prompts.txt")
    default_batch = 1 if device == "cpu" else GPU_BATCH
    recipe = DrafterRecipe(
        masks=limits.whole_number("--masks", options.masks, 1, limits.MAX_WIDTH - 1),
        rank=limits.whole_number("--rank", options.rank, 1, 512),
        answer_tokens=limits.whole_number("--answer-tokens", options.answer_tokens, 2, 1024),
        seed=seed,
        batch=limits.whole_number("--batch", options.batch or default_batch, 1, 1024),
    )
    require_resumable(options.out)
    texts = PromptsToTrainOn(file_request(options), template_options(options), options.out, say)

    # Open the base model, and any drafter to start from.
    found = locate(options.model, device, None, False, report)
    if not found.family.needs_drafter:
        raise InputError(f"{found.name} drafts by itself and needs no drafter. Race it as it is.")
    base = open_checkpoint(Opening(found.folder))
    if isinstance(base.network, StockNetwork):
        base.network.model.to(device)
        if best_caching(base.network, device) != "slots" or not base.network.lora_shapes():
            raise InputError(f"{found.name} cannot have a drafter: {CANNOT_BRANCH}. Race lookup or a draft model.")
    start_folder = locate_drafter(options.start_from) if options.start_from else None
    start = load_drafter(start_folder, base.network) if start_folder else None

    # Encode the prompts, and see that training on them fits in memory.
    longest = min(MAX_PROMPT_TOKENS, base.network.context - recipe.answer_tokens)
    if longest < 1:
        raise InputError(
            f"--answer-tokens is {recipe.answer_tokens:,}, and {found.name}'s context of {base.network.context:,} "
            "tokens must hold a prompt too. Lower it."
        )
    prompts = texts.encoded(base.tokenizer, longest)
    needed = bytes_to_train(base.network, recipe, device, max(map(len, prompts.ids)))
    say(f"Training needs about {needed / 1e9:.1f} GB of memory, and {memory.free_bytes(device) / 1e9:.1f} GB is free.")
    if needed > memory.free_bytes(device):
        raise NotEnoughMemoryError(
            "There is not enough memory to train. Free some, or lower --batch or --answer-tokens."
        )
    name = found.entry.repo if found.entry and found.entry.repo else found.name
    stops = {marker[0] for marker in base.stops}

    def loaded(drafter_folder: Path) -> Model:
        engine = "eager" if device != "cpu" else "auto"
        return load(found.folder, device=device, adapter=drafter_folder, engine=engine)

    with _only_writer(options, DRAFTER_FILES), TemporaryDirectory() as untrained:
        write_card(options.out, name)
        if earlier := trained_on(start_folder):  # A benchmark must leave out the first drafter's prompts too.
            write_atomically(options.out / MARKS_FILE, "\n".join(sorted(earlier)) + "\n")
        if not start:  # The verdict compares the drafter with what it began as.
            save_drafter(Path(untrained), fresh_drafter(base.network, recipe), base.network, {})
        judging_minutes = min(JUDGING_SHARE * budget.minutes, MOST_JUDGING_MINUTES)
        run = DrafterRun(base.network, name, options.out, recipe, budget.less(judging_minutes), device, report, start)
        run.train(prompts, stops)
        # The deadline knows nothing of earlier runs, so after a resume it may lie too far ahead.
        deadline = min(budget.deadline, time.monotonic() + 60 * judging_minutes)
        report("judging the drafter", None)
        before = loaded(start_folder or Path(untrained))
        after = loaded(options.out)
        held_out = held_out_prompts(options.out)
        seconds_left = max(deadline - time.monotonic(), 1e-3)
        return judge(before, after, held_out, seconds_left)
