"""Locates the shipped files."""

from pathlib import Path


def asset(*parts: str) -> Path:
    """A wheel carries `assets/` inside this package; a checkout or a Space has it at the root."""
    package = Path(__file__).resolve().parent
    installed = package / "shipped"
    return (installed if installed.is_dir() else package.parent / "assets").joinpath(*parts)
