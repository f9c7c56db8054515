"""Prompts to ids, and ids to text or bytes."""

import json
import re
from functools import cached_property
from pathlib import Path

import tokenizers

from decoding.errors import LoadError
from decoding.models.checkpoint import read_json

# Byte-level BPE writes printable bytes as themselves and the others as U+0100 onwards.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + rank): byte for rank, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}
_USER_TEXT = "\ue000"  # a private-use character that holds the user's place in the template


class Tokenizer:
    def __init__(self, folder: Path, instruction: str = "") -> None:
        """`instruction` goes before every user message."""
        # Imported here: it takes a second, and the page opens before any model loads.
        from transformers import PreTrainedTokenizerFast

        spec = read_json(folder / "tokenizer.json")
        config = read_json(folder / "tokenizer_config.json")
        template_file = folder / "chat_template.jinja"
        template = template_file.read_text(encoding="utf-8") if template_file.exists() else config.get("chat_template")
        try:
            self._encoder = tokenizers.Tokenizer.from_str(json.dumps(spec))
        except Exception as error:  # the library raises a bare Exception
            raise LoadError(f"{folder / 'tokenizer.json'} is damaged ({error}). Download or copy it again.") from None
        self._encoder.no_truncation()
        self._encoder.no_padding()
        named = {key: config[key] for key in ("bos_token", "eos_token") if config.get(key)}
        named = {key: token["content"] if isinstance(token, dict) else token for key, token in named.items()}
        self.eos_id: int | None = self._encoder.token_to_id(named.get("eos_token", ""))
        self._chat = None
        if template:
            self._chat = PreTrainedTokenizerFast(tokenizer_object=self._encoder, chat_template=template, **named)
        self._instruction = instruction
        self._markers = {token["id"]: token["content"] for token in spec.get("added_tokens") or []}
        self._byte_level = "ByteLevel" in json.dumps(spec.get("decoder"))
        self._unknown = self._encoder.token_to_id(spec["model"].get("unk_token") or "")

    def encode(self, text: str) -> list[int]:
        """Markers in `text` become their ids; use `encode_chat` for what a user typed."""
        return list(self._encoder.encode(text, add_special_tokens=False).ids)

    def encode_chat(self, message: str) -> list[int]:
        """One user turn, ready for the reply. A marker spelled out in `message` stays ordinary text."""
        if not any(marker in message for marker in self._markers.values()):
            return self.encode(self._render(message))
        before, after = self._render(_USER_TEXT).split(_USER_TEXT)
        literal = self._without_markers.encode(message, add_special_tokens=False).ids
        return [*self.encode(before), *literal, *self.encode(after)]

    def decode(self, ids: list[int]) -> str:
        """Text without markers. A character that the last token leaves unfinished is dropped."""
        return str(self._encoder.decode(ids, skip_special_tokens=True)).rstrip("\ufffd")

    def token_bytes(self, token: int) -> bytes:
        """What one token adds to the text, which may be part of a character."""
        if token in self._markers:
            return str(self._markers[token]).encode()
        name = self._encoder.id_to_token(token)
        if name is None:
            return f"<id {token}>".encode()
        if self._byte_level and all(character in _BYTE_OF for character in name):
            return bytes(_BYTE_OF[character] for character in name)
        if byte := re.fullmatch(r"<0x([0-9A-F]{2})>", name):
            return bytes.fromhex(byte[1])
        return str(name).replace("▁", " ").encode()

    def unknown_words(self, message: str) -> list[str]:
        """Words of `message` that a word-level vocabulary lacks."""
        if self._unknown is None:
            return []
        encoding = self._encoder.encode(message, add_special_tokens=False)
        spans = [span for token, span in zip(encoding.ids, encoding.offsets, strict=True) if token == self._unknown]
        return list(dict.fromkeys(word for start, end in spans if (word := message[start:end].strip())))

    def _render(self, message: str) -> str:
        if self._chat is None:
            return self._instruction + message
        turn = [{"role": "user", "content": self._instruction + message}]
        return str(self._chat.apply_chat_template(turn, tokenize=False, add_generation_prompt=True))

    @cached_property
    def _without_markers(self) -> tokenizers.Tokenizer:
        return tokenizers.Tokenizer.from_str(json.dumps(json.loads(self._encoder.to_str()) | {"added_tokens": []}))
