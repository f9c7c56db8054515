"""Refuse other formats by name, so that their markup never becomes a prompt."""

import re

from decoding.errors import InputError

BY_FIRST_BYTES = {
    b"{\\rtf": "Rich Text (RTF)", b"%PDF": "a PDF", b"\xd0\xcf\x11\xe0": "an old Office file (.xls or .doc)",
    b"SQLite format": "an SQLite database", b"ARROW1": "an Arrow file", b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image", b"BZh9": "a bzip2 archive", b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive", b"\x80\x04\x95": "a Python pickle", b"\x80\x05\x95": "a Python pickle",
    b"version https://git-lfs": "a Git LFS pointer, not the file itself", b"MIME-Version:": "an e-mail or web archive",
}  # fmt: skip
BY_SUFFIX = {
    ".docx": "a Word document", ".odt": "an OpenDocument text", ".ods": "an OpenDocument spreadsheet",
    ".pptx": "a PowerPoint file", ".numbers": "a Numbers file", ".pages": "a Pages file", ".zip": "a zip archive",
    ".tar": "a tar archive", ".arrow": "an Arrow file", ".html": "HTML", ".htm": "HTML", ".xml": "XML",
    ".yaml": "YAML", ".yml": "YAML", ".toml": "TOML", ".ini": "an INI file", ".ipynb": "a Jupyter notebook",
    ".tex": "LaTeX", ".rst": "reStructuredText", ".org": "an Org file", ".adoc": "AsciiDoc", ".py": "Python code",
    ".js": "JavaScript code", ".sql": "SQL", ".srt": "a subtitle file", ".vtt": "a subtitle file",
}  # fmt: skip
BY_TEXT = {
    r"\A\s*<(!doctype html|html|head|body|meta|table)\b": "HTML",
    r"\A\s*<\?xml\b": "XML",
    r"\A\s*\\documentclass\b": "LaTeX",
    r"\A(%YAML|---[ \t]*\r?\n)": "YAML",
    r"\A[^\"]{0,2000}?^ *[|+]? *:?-{3,}:? *[|+] *:?-{3}|\A\s*\|.*\|\s*^\|[ :]*-[-:| ]*\r?$": "a Markdown table",
}
SEARCHED_CHARACTERS = 4000
_MARKDOWN = re.compile(r"^ {0,3}(#{1,6} |[-*+>] |\d+[.)] |```|\||[-=]{3})|\*\*|\]\(", re.MULTILINE)


def refuse_other_file(data: bytes, suffix: str, name: str) -> None:
    """Refuse a file whose first bytes, or whose suffix, belong to a format that is not read."""
    for first_bytes, kind in BY_FIRST_BYTES.items():
        if data.startswith(first_bytes):
            raise _refusal(name, kind)
    if suffix in BY_SUFFIX:
        raise _refusal(name, BY_SUFFIX[suffix])


def refuse_markup(text: str, suffix: str, name: str) -> None:
    """Refuse a text that is in a markup language. A .md file passes if it uses no Markdown."""
    for pattern, kind in BY_TEXT.items():
        if re.match(pattern, text[:SEARCHED_CHARACTERS], re.IGNORECASE | re.MULTILINE):
            raise _refusal(name, kind)
    if suffix in (".md", ".markdown") and _MARKDOWN.search(text):
        raise _refusal(name, "Markdown")


def _refusal(name: str, kind: str) -> InputError:
    return InputError(f"{name} is {kind}. Save its prompts as plain text, CSV, JSON Lines or .xlsx.")
