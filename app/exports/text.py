"""Make text from a user or a model safe for a terminal or a plain file."""

import re


def printable(text: str) -> str:
    """Replace the control characters that would drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)
