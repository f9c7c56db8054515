"""Download from the Hugging Face Hub. Only data files are fetched, unless the user trusts remote code."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError
from tqdm import tqdm

from decoding.errors import ExplorerError, LoadError
from decoding.models.checkpoint import weight_paths
from decoding.models.configs import trusts_remote_code
from decoding.models.drafters import DRAFTER_CONFIG, GUIDE_FILE, MARKS_FILE
from decoding.models.proposal_lora import PROPOSAL_LORA_FOLDER
from decoding.models.tokenizer import require_tokenizer

Progress = Callable[[str, float | None], None]
"""It is called with a message that says what is happening, and the fraction done if that is known."""

SMALL_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "adapter_config.json",
]
OLDER_TOKENIZERS = ["vocab.json", "merges.txt", "added_tokens.json", "tokenizer.model", "tekken.json"]
SAFETENSORS = [
    "model.safetensors",
    "model-*.safetensors",
    "model.safetensors-*.safetensors",
    "model.safetensors.index.json",
]
DRAFTER_FILES = [DRAFTER_CONFIG, "drafter-*.safetensors", "head-*.safetensors", GUIDE_FILE, MARKS_FILE]
PEFT_FILES = ["adapter_config.json", "adapter_model.safetensors"]
PICKLES = ["pytorch_model*.bin", "pytorch_model.bin.index.json"]


def cached_snapshot(repo: str, revision: str | None, with_lora: bool) -> Path | None:
    """Return the model's folder if an earlier download finished, so that no request is needed.

    `with_lora` requires the model's proposal LoRA to be there too.
    """
    config = huggingface_hub.try_to_load_from_cache(repo, "config.json", revision=revision)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    try:
        require_tokenizer(folder)  # We fetch weights last, but another program may have fetched only those.
        needed = weight_paths(folder)
    except LoadError:
        return None
    if with_lora:
        needed.append(folder / PROPOSAL_LORA_FOLDER / "adapter_model.safetensors")
    return folder if all(path.exists() for path in needed) else None


@contextmanager
def _explain_hub_errors(repo: str) -> Iterator[None]:
    try:
        yield
    except ExplorerError:
        raise
    except GatedRepoError:
        raise LoadError(
            f"{repo} is gated: it needs a licence and a token. Accept its licence on its Hugging Face page, "
            "then run `hf auth login` or set HF_TOKEN."
        ) from None
    except (RepositoryNotFoundError, RevisionNotFoundError):
        raise LoadError(
            f"There is no folder '{repo}', and the Hub has no such model open to you. "
            "Check the name; for a private model, run `hf auth login`."
        ) from None
    except Exception as error:  # The Hub's client raises a different class for each way that a network fails.
        raise LoadError(
            f"Could not download {repo} ({type(error).__name__}). Check the connection and try again: finished files "
            "are kept. The classroom models need no download."
        ) from error


def download_config(repo: str) -> Path:
    with _explain_hub_errors(repo):
        return Path(str(huggingface_hub.hf_hub_download(repo, "config.json")))


def download_drafter(repo: str) -> Path:
    """Fetch the newest files of a drafter, since its owner may have trained it further. Offline, use the cache."""
    with _explain_hub_errors(repo):
        folder = Path(str(huggingface_hub.snapshot_download(repo, allow_patterns=DRAFTER_FILES + PEFT_FILES)))
    if not any((folder / name).exists() for name in (DRAFTER_CONFIG, PEFT_FILES[0])):
        raise LoadError(
            f"{repo} on the Hub has no {DRAFTER_CONFIG}, so it is not a drafter. Upload the files that the README.md "
            "of the drafter's folder lists."
        )
    return folder


def download(
    repo: str, revision: str | None, with_lora: bool, before_weights: Callable[[Path, int], None], progress: Progress
) -> Path:
    """Fetch a model. Once the small files are in, `before_weights(folder, bytes of weights)` may refuse it."""
    with _explain_hub_errors(repo):
        info = huggingface_hub.model_info(repo, revision=revision, files_metadata=True, timeout=20)
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or []}

        def matching(patterns: list[str]) -> list[str]:
            return [name for name in sizes if any(fnmatch(name, pattern) for pattern in patterns)]

        def get(name: str, **options: Any) -> Path:
            return Path(str(huggingface_hub.hf_hub_download(repo, name, revision=revision, **options)))

        if "config.json" not in sizes and (other := matching(["*.gguf", "adapter_config.json"])):
            kind = "GGUF files for llama.cpp" if other[0].endswith(".gguf") else "a PEFT adapter"
            raise LoadError(
                f"{repo} holds {kind}, and no model in transformers' format. Name the model that it is for."
            )
        folder = get("config.json").parent
        small = SMALL_FILES + ([] if "tokenizer.json" in sizes else OLDER_TOKENIZERS)
        for name in matching([*small, "*.py"] if trusts_remote_code() else small):
            get(name)
        weights = matching([f"{PROPOSAL_LORA_FOLDER}/adapter_*"]) if with_lora else []
        weights += matching(SAFETENSORS) or matching(PICKLES)
        total = sum(sizes[name] for name in weights)
        before_weights(folder, total)
        missing = sum(sizes[name] for name in weights if not (folder / name).exists())
        if missing > shutil.disk_usage(folder).free:
            raise LoadError(f"{repo} needs {missing / 1e9:.1f} GB of disk. Free some, or set HF_HOME to a larger disk.")
        done = 0
        for name in weights:
            get(name, tqdm_class=_reporting_bar(repo, done, sizes[name], total, progress))
            done += sizes[name]
        return folder


def _reporting_bar(repo: str, earlier: int, size: int, total: int, progress: Progress) -> type:
    """Return a tqdm class that passes on the progress of one file, which follows `earlier` bytes of `total`.

    With Xet, one file has two bars: bytes received and bytes written. Whichever is further ahead is reported.
    """
    furthest = 0.0

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, *args: Any, **options: Any) -> None:
            self.received = options.get("initial") or 0
            self.size = size or options.get("total") or 0  # A mirror of the Hub may list no sizes.
            super().__init__(disable=True)

        def update(self, n: float | None = 1) -> None:
            nonlocal furthest
            self.received += n or 0
            furthest = min(self.size, max(furthest, self.received))
            whole = total or self.size
            amount = f" ({whole / 1e6:,.0f} MB)" if whole >= 1e6 else ""
            progress(f"Downloading {repo}{amount}", (earlier + furthest) / whole if whole else None)

    return Bar
