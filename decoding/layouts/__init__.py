"""Pure functions from a request to rows: how each model family packs a verifier and its proposal branches."""

from decoding.layouts.adapted import AdaptedLayout
from decoding.layouts.aligned import AlignedLayout
from decoding.layouts.block import BlockLayout

__all__ = ["AdaptedLayout", "AlignedLayout", "BlockLayout"]
