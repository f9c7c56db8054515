"""Find what followed the same phrase earlier in a text. The sequential head takes it as a hint when it grows a tree."""

from collections.abc import Sequence

from decoding.core.proposing import NO_REPEAT, REPEAT_LENGTHS, Repeat

LONGEST = REPEAT_LENGTHS[-1]


class Repeats:
    """This index maps each phrase of a growing text to the token that last followed it."""

    def __init__(self, text: Sequence[int]) -> None:
        self._ending: tuple[int, ...] = ()
        self._followers: dict[tuple[int, ...], int] = {}
        self.extend(text)

    def extend(self, tokens: Sequence[int]) -> None:
        for token in tokens:
            for length in REPEAT_LENGTHS:
                if length <= len(self._ending):
                    self._followers[self._ending[-length:]] = token
            self._ending = (*self._ending, token)[-LONGEST:]

    def after(self, path: Sequence[int] = ()) -> Repeat:
        """Return the latest follower of the longest known phrase with which the text and then `path` would end."""
        ending = (*self._ending, *path)
        found = NO_REPEAT
        for strength, length in enumerate(REPEAT_LENGTHS, 1):
            if length > len(ending) or (token := self._followers.get(ending[-length:])) is None:
                break
            found = Repeat(token, strength)
        return found
