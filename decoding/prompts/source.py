"""What the reader of each format is given, and what it hands on: a file's records, and what in it is not a record."""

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
"""(where it is in its file, what it holds)."""
PLACES_SHOWN = 10
REASONS_SHOWN = 30


@dataclass(frozen=True)
class Unusable:
    """Stands for a record or a cell that could not be read."""

    cause: str


class ChoiceError(InputError):
    """Choosing one of `columns` or `sheets`, or saying where the header is, would settle it."""

    def __init__(self, cause: str, columns: Sequence[str]) -> None:
        self.cause, self.columns = cause, [column.strip() for column in columns if column.strip()][:200]
        self.sheets: list[str] = []
        listed = ", ".join(column[:40] for column in self.columns)[:300]
        super().__init__(
            f"{cause} Its columns are: {listed}. Choose one with --column, by its name or its number. "
            "If the header is another row, add --header-row N, and if there is none, --no-header.",
            in_page=f"{cause} Choose a Column below, and say under Header which row names the columns.",
        )


@dataclass(frozen=True)
class Reading:
    """A person's say in how a file is read. None leaves it to the reader."""

    column: str | None = None
    sheet: str | None = None
    header: bool | None = None
    encoding: str | None = None
    raw: bool = False
    """Whether lines and cells keep the spaces around them."""
    header_row: int | None = None
    """It counts from 1, as a spreadsheet does."""

    def as_seen(self, text: str) -> str:
        """A line or a cell without what its program did not show. The indent of a first line of several does show."""
        if self.raw:
            return text
        text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip()
        content = text.lstrip()
        return text[text.rfind("\n", 0, len(text) - len(content)) + 1 :] if "\n" in content else content


@dataclass(frozen=True)
class File:
    data: bytes
    name: str
    reading: Reading
    deadline: float = math.inf
    """On `time.monotonic`'s clock. A server has one, so that no upload can keep it busy."""

    def in_time(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            if time.monotonic() > self.deadline:
                raise TimeoutError
            yield item


class Omissions:
    """All that was not used, gathered by its reason."""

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
            listed, more = ", ".join(places), self._counts[reason] - len(places)
            yield f"{listed[0].upper()}{listed[1:]}{f' and {more:,} more' if more else ''}: {reason}."


@dataclass
class ParsedFile:
    records: Iterator[Record]
    """They are read from the file only as they are asked for."""
    form: str = ""
    """The encoding, or what stands for it in a binary file."""
    omissions: Omissions = field(default_factory=Omissions)
    column: str | None = None
    """A table's prompt column. Other records may each have a key of their own."""
    has_header: bool | None = None
    sheets: list[str] = field(default_factory=list)

    def first(self) -> Any:
        """What the next record holds, which is still to come. None at the end."""
        ahead = list(islice(self.records, 1))
        self.records = chain(ahead, self.records)
        return ahead[0][1] if ahead else None


def numbered(items: Iterable[Any], unit: str = "item") -> Iterator[Record]:
    return ((f"{unit} {number}", item) for number, item in enumerate(items, 1))
