"""Keep a marker that somebody typed, such as <|im_end|>, as text, while the template's own stay special tokens."""

import json
import re
import secrets
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import tokenizers

from decoding.core.conversation import Message
from decoding.files import Json

Render = Callable[[list[Message], Json], str]
_PRIVATE_USE = 0xF0000
_UNTYPABLE = "".join(chr(_PRIVATE_USE + secrets.randbelow(0xFFF0)) for _ in range(5))
"""These characters are chosen at random in each process, so that no prompt can contain them."""
_BREAK = f"{_UNTYPABLE}\ue000"
"""This is put inside a typed marker, so that it no longer matches, and is taken out again before encoding."""
OPTIONS = "options"
"""This stands in place of a role for a marker that was typed in the template's options."""


def _mapped(value: Any, change: Callable[[str], str]) -> Any:
    """Return a copy of a JSON value with `change` applied to every string within it."""
    if isinstance(value, dict):
        return {_mapped(key, change): _mapped(part, change) for key, part in value.items()}
    if isinstance(value, list):
        return [_mapped(part, change) for part in value]
    return change(value) if isinstance(value, str) else value


def _any_of(texts: Collection[str]) -> re.Pattern[str]:
    """Return a pattern that matches the longest of `texts` that fits, and nothing if there are none."""
    return re.compile("|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)")


class Markers:
    """This finds one tokenizer's markers in a conversation, and encodes a conversation that has some."""

    def __init__(self, encoder: tokenizers.Tokenizer, ids: Collection[int]) -> None:
        self._encoder = encoder
        self._tokens = {token: added for token, added in encoder.get_added_tokens_decoder().items() if token in ids}
        self._alias = {
            added.content: _UNTYPABLE + chr(_PRIVATE_USE + n) for n, added in enumerate(self._tokens.values())
        }
        self._any = _any_of(self._alias)

    def typed_in(self, messages: list[Message], options: Json) -> list[tuple[str, str]]:
        """Return a (role, marker) pair for each marker that appears in the messages or the options."""
        texts = [(turn["role"], turn) for turn in messages] + [(OPTIONS, options)]
        found = []
        for owner, value in texts:
            found += [(owner, marker) for marker in self._any.findall(json.dumps(value, ensure_ascii=False))]
        return list(dict.fromkeys(found))

    def encode(self, render: Render, messages: list[Message], options: Json, add_start: bool) -> list[int]:
        """Render and encode a conversation so that only the template's own markers become special tokens.

        Typed markers are broken before rendering, so the whole ones in the result are the template's. Those are
        replaced by aliases, the typed ones are mended, and an encoder that knows only the aliases reads the text.
        """
        true_text = render(messages, options)

        def with_broken(typed: list[tuple[str, str]]) -> str:
            def breaker(owner: str) -> Callable[[str], str]:
                markers = _any_of([marker for typist, marker in typed if typist == owner])
                first_character = re.compile(f"(?={markers.pattern})(.)", re.DOTALL)
                return lambda text: first_character.sub(rf"\1{_BREAK}", text)

            breakers = {owner: breaker(owner) for owner in {OPTIONS, *(turn["role"] for turn in messages)}}
            broken_turns = [_mapped(turn, breakers[turn["role"]]) for turn in messages]
            return render(broken_turns, _mapped(options, breakers[OPTIONS]))

        typed = self.typed_in(messages, options)
        text = with_broken(typed)
        if text.replace(_BREAK, "") != true_text:
            # The template acts on one of them, as Qwen3's does on </think>, so only the others are broken.
            text = with_broken([one for one in typed if with_broken([one]).replace(_BREAK, "") == true_text])
        text = self._any.sub(lambda marker: self._alias[marker[0]], text).replace(_BREAK, "")
        encoder, true_ids = self._with_aliases
        return [true_ids.get(token, token) for token in encoder.encode(text, add_special_tokens=add_start).ids]

    @cached_property
    def _with_aliases(self) -> tuple[tokenizers.Tokenizer, dict[int, int]]:
        """Return an encoder that knows each marker by its alias alone, and a map from its ids to the markers'."""
        described = json.loads(self._encoder.to_str())
        for added in described["added_tokens"]:
            added["special"] = added["id"] in self._tokens
        encoder = tokenizers.Tokenizer.from_str(json.dumps(described))
        encoder.encode_special_tokens = True  # Despite its name, this makes it encode them as ordinary text.
        encoder.add_tokens(
            [
                tokenizers.AddedToken(
                    self._alias[added.content], lstrip=added.lstrip, rstrip=added.rstrip, normalized=added.normalized
                )
                for added in self._tokens.values()
            ]
        )
        ids = {added.content: token for token, added in encoder.get_added_tokens_decoder().items()}
        return encoder, {ids[self._alias[added.content]]: token for token, added in self._tokens.items()}
