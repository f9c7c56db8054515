"""The library, the command line, the API and the page all enforce these limits."""

import math
from contextlib import suppress
from numbers import Integral, Real
from typing import Annotated

from pydantic import Field

from decoding.errors import EmptyPromptError, InputError

MAX_PROMPT_CHARACTERS = 200_000
MAX_PROMPT_TOKENS = 32_768
MAX_NEW_TOKENS = 8_192
MAX_WIDTH = 32
MAX_LANES = 8
MAX_IDLE_CALLS = 7
"""A lane may make this many calls in a row that add no token. Linear-SS makes one."""
MAX_DRAFT_CALLS = 256
"""A draft model may make this many calls between two calls of the main model."""
FEWEST_ROWS = 4
"""A row budget must hold the last token, a verifier and a branch that drafts something."""
MAX_ROWS = 1_200
"""This covers Quadratic-SS, which needs 1,122 rows at the largest width."""
MAX_TEMPERATURE = 100
MAX_TOP_K = 10**7
MAX_SEED = 2**53
"""JavaScript holds no larger whole number exactly."""
MAX_FILE_BYTES = 100 * 2**20
MAX_HEADER_ROW = 1000
MAX_JSON_VALUES = 3_000_000

# These types bound the values in a stored file.
Count = Annotated[int, Field(ge=0, le=10**7)]
Amount = Annotated[int, Field(ge=0, le=10**15)]
Positive = Annotated[int, Field(ge=1, le=10**14)]
Seconds = Annotated[float, Field(ge=0, le=1e7)]
Text = Annotated[str, Field(max_length=10**6)]
Label = Annotated[str, Field(max_length=1000)]


def whole_number(name: str, value: object, low: int, high: int) -> int:
    """Return `value` as an int within the bounds. A whole float passes, as browsers and JSON send numbers so."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {_short(value)}.")
    return int(value)


def real_number(name: str, value: object, low: float, high: float) -> float:
    number = math.nan
    if isinstance(value, Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            number = float(value)
    if not low <= number <= high:
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {_short(value)}.")
    return number


def check_prompt_text(prompt: str, may_be_blank: bool = False) -> None:
    if len(prompt) > MAX_PROMPT_CHARACTERS:
        raise InputError(
            f"The prompt has {len(prompt):,} characters; the limit is {MAX_PROMPT_CHARACTERS:,}. Shorten it."
        )
    if not (prompt if may_be_blank else prompt.strip()):
        raise EmptyPromptError("The prompt is empty. Type a question or an instruction.")
    try:
        prompt.encode()
    except UnicodeEncodeError as error:
        raise InputError(f"The prompt is not valid Unicode at character {error.start + 1}. Retype it.") from None


def _short(value: object) -> str:
    return "a number that large" if isinstance(value, int) and abs(value) > 10**30 else repr(value)[:40]
