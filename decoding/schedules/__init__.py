"""One generator a schedule. Each yields after every model call."""

from collections.abc import Callable, Iterator

from decoding.core.lane import Call, Lane
from decoding.schedules.branched import branched
from decoding.schedules.linear import linear
from decoding.schedules.one_call import packed, quadratic
from decoding.schedules.plain import native, plain

SCHEDULES: dict[str, Callable[[Lane], Iterator[Call]]] = {
    "ar": plain,
    "linear": linear,
    "quadratic": quadratic,
    "packed": packed,
    "branched": branched,
    "native": native,
}
