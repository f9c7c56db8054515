"""Read a model's config with transformers' own class for it, so that its defaults and precedence hold."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from decoding.engines import hardware
from decoding.errors import ExplorerError, LoadError
from decoding.models.checkpoint import read_json

CONSENT = "PACKED_SS_TRUST_REMOTE_CODE"


def trusts_remote_code() -> bool:
    return os.environ.get(CONSENT) == "1"


@contextmanager
def asking_transformers(what: str) -> Iterator[Any]:
    """Import transformers, which takes a second, and yield it with its logging turned down.

    A failure inside the block becomes a `LoadError` that names `what`, and keeps transformers' own reason.
    """
    import transformers

    logging = transformers.logging
    verbosity = logging.get_verbosity()
    shows_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()  # It would warn of keys that only we use, and of what we go on to say ourselves.
    logging.disable_progress_bar()
    try:
        yield transformers
    except ExplorerError:
        raise
    except Exception as error:  # transformers raises many classes, and the tokenizers library a bare Exception.
        if hardware.out_of_memory(error):
            raise
        # transformers has no class for this refusal, so only its text tells it apart.
        if "trust_remote_code" in str(error):
            raise LoadError(
                f"{what} needs to run Python code that comes with the model. Read that code first. If you trust it, "
                f"set {CONSENT}=1."
            ) from None
        raise LoadError(f"transformers cannot read {what}: {' '.join(str(error).split())[:400]}") from None
    finally:
        logging.set_verbosity(verbosity)
        if shows_bars:
            logging.enable_progress_bar()


def saved_config(folder: Path) -> dict[str, Any]:
    """Return a folder's config.json as it is. A PEFT adapter or a GGUF file is refused, with the cause."""
    if (folder / "adapter_config.json").exists():
        raise LoadError(
            f"{folder} holds a PEFT adapter, such as a LoRA, and a race without it would be of another model. Merge it "
            "into its base with merge_and_unload(), and save that to a folder of its own."
        )
    if not (folder / "config.json").exists() and (folder.suffix == ".gguf" or any(folder.glob("*.gguf"))):
        raise LoadError(
            f"{folder} is in llama.cpp's GGUF format, which is not read here. Name the model that it was made from. "
            "To time llama.cpp itself, use `packed-ss bench --baselines llama.cpp`."
        )
    return read_json(folder / "config.json")


def stock_config(path: Path) -> Any:
    """Return transformers' config object for a folder, or for a config.json under any name."""
    saved = read_json(path / "config.json" if path.is_dir() else path)
    with asking_transformers(f"the config of {path}") as transformers, TemporaryDirectory() as copy:
        if trusts_remote_code() and "auto_map" in saved:  # The model's own code lies beside its config.
            return transformers.AutoConfig.from_pretrained(path, trust_remote_code=True)
        # transformers takes only plain UTF-8, and some editors add a byte order mark.
        Path(copy, "config.json").write_text(json.dumps(saved))
        return transformers.AutoConfig.from_pretrained(copy, trust_remote_code=False)
