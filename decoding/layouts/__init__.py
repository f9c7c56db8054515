"""A layout is a pure function from a request to rows. It packs a verifier and its proposal branches into one call."""

from decoding.layouts.adapted import AdaptedLayout
from decoding.layouts.aligned import AlignedLayout
from decoding.layouts.block import BlockLayout

__all__ = ["AdaptedLayout", "AlignedLayout", "BlockLayout"]
