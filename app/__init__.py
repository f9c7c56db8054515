"""This package has the page and the command line. They work with traces, and never with tensors."""

import os
from contextlib import suppress

os.environ.setdefault("GRADIO_ANALYTICS_ENABLED", "False")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

if os.environ.get("SPACES_ZERO_GPU"):
    with suppress(ImportError):
        import spaces  # noqa: F401 (it must patch torch before anything touches CUDA)

from app.exports.notebook import is_lossless, show  # This also sets OpenMP up, before torch loads.

__all__ = ["is_lossless", "show"]
