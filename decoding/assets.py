"""Locate the files that ship with the package."""

from pathlib import Path


def asset(*parts: str) -> Path:
    """Return the path of a shipped file.

    A wheel has `assets/` inside this package, and a checkout or a Space has it at the root.
    """
    package = Path(__file__).resolve().parent
    installed = package / "shipped"
    return (installed if installed.is_dir() else package.parent / "assets").joinpath(*parts)
