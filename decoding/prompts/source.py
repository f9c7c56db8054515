"""These types pass between the steps of reading: a file, the user's choices, its records, and what was left out."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any, TypeVar

from decoding.errors import InputError

Item = TypeVar("Item")
Record = tuple[str, Any]
"""A record is its place in the file, such as "line 3", and its content."""
PLACES_SHOWN = 10
REASONS_SHOWN = 30
COLUMNS_OFFERED = 200


@dataclass(frozen=True)
class Unusable:
    """This stands in for a record or a cell that could not be read."""

    cause: str


class ChoiceError(InputError):
    """The file is ambiguous. The user can settle it by choosing one of `columns` or `sheets`, or the header's row.

    `cause` is the message without that advice.
    """

    def __init__(self, cause: str, columns: Sequence[str]) -> None:
        self.cause = cause
        self.columns = [column.strip() for column in columns if column.strip()][:COLUMNS_OFFERED]
        self.sheets: list[str] = []
        listed = ", ".join(column[:40] for column in self.columns)[:300]
        super().__init__(
            f"{cause} Its columns are: {listed}. Choose one with --column, by its name or its number. "
            "If the header is another row, add --header-row N, and if there is none, --no-header.",
            in_page=f"{cause} Choose a Column below, and say under Header which row names the columns.",
        )


@dataclass(frozen=True)
class Reading:
    """These are the user's choices of how a file is read. None leaves a choice to the reader."""

    column: str | None = None
    sheet: str | None = None
    header: bool | None = None
    encoding: str | None = None
    raw: bool = False
    """With this, lines and cells keep the spaces around them."""
    header_row: int | None = None
    """The header's row is counted from 1, as in a spreadsheet."""

    def trimmed(self, text: str) -> str:
        """Return a line or a cell without the white space around it, which its editor or spreadsheet did not show.

        In a text of several lines, the indent of the first does show, so it is kept.
        """
        if self.raw:
            return text
        text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
        content = text.lstrip()
        if "\n" not in content:
            return content
        leading_space = text[: len(text) - len(content)]
        indent = leading_space.rpartition("\n")[2]
        return indent + content


@dataclass(frozen=True)
class File:
    """This is a file to be read: its bytes, unpacked if it was gzipped, and how to read them."""

    data: bytes
    name: str
    reading: Reading
    deadline: float = math.inf
    """Reading stops at this `time.monotonic()`. A server sets it, so that no upload can keep the server busy."""

    def in_time(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yield the items, and raise `TimeoutError` once the deadline has passed."""
        for item in items:
            if time.monotonic() > self.deadline:
                raise TimeoutError
            yield item


class Omissions:
    """This gathers the places in a file that were not used, by the reason for each."""

    def __init__(self) -> None:
        self._places: dict[str, list[str]] = defaultdict(list)
        self._counts: Counter[str] = Counter()

    def add(self, place: str, reason: str) -> None:
        reason = reason.removesuffix(".")
        if reason not in self._places and len(self._places) >= REASONS_SHOWN:
            reason = "Other faults"
        self._counts[reason] += 1
        if self._counts[reason] <= PLACES_SHOWN:
            self._places[reason].append(place)

    def sentences(self) -> Iterator[str]:
        for reason, places in self._places.items():
            listed = ", ".join(places)
            if unlisted := self._counts[reason] - len(places):
                listed += f" and {unlisted:,} more"
            yield f"{listed[0].upper()}{listed[1:]}: {reason}."


@dataclass
class ParsedFile:
    """This is what the parser of any format returns: the records, and what it found out about the file."""

    records: Iterator[Record]
    """The records are read from the file only as they are asked for."""
    form: str = ""
    """This tells the user how the file was read, as in "utf-8", "Parquet" or "sheet 'Mine' of 2"."""
    omissions: Omissions = field(default_factory=Omissions)
    column: str | None = None
    """This is a table's prompt column. Records of other formats may each keep the prompt under another key."""
    has_header: bool | None = None
    """This is None if the file is not a table."""
    sheets: list[str] = field(default_factory=list)

    def peek(self) -> Any:
        """Return the content of the next record without using it up, or None at the end."""
        ahead = list(islice(self.records, 1))
        self.records = chain(ahead, self.records)
        return ahead[0][1] if ahead else None


def numbered(items: Iterable[Any], unit: str = "item") -> Iterator[Record]:
    """Give each item its place, such as "item 1"."""
    return ((f"{unit} {number}", item) for number, item in enumerate(items, 1))
