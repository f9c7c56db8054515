"""Turn prompts into ids, and ids into text or bytes. The tokenizer and its chat template are transformers' own."""

import codecs
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from decoding.core.conversation import Message, Prompt, as_messages
from decoding.errors import InputError, LoadError
from decoding.files import Json
from decoding.models.checkpoint import read_json
from decoding.models.configs import asking_transformers, trusts_remote_code
from decoding.models.markers import Markers
from decoding.models.template import ChatTemplate

VOCABULARY_FILES = ("tokenizer.json", "tokenizer.model", "vocab.json", "tekken.json")
# Byte-level BPE writes printable bytes as themselves and the others as U+0100 onwards.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTE_OF = {chr(byte): byte for byte in _PRINTABLE} | {
    chr(256 + rank): byte for rank, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}
_FALLBACK_BYTE = re.compile(r"<0x([0-9A-F]{2})>")
_MAY_BE_TIDIED = re.compile(r"(?: (?:n'?|'[vr]?)?|')*\Z")
"""This matches an end of text that may yet change, as some tokenizers drop the space before "," or "n't"."""
_SMALL_TALK: list[Message] = [*as_messages("a"), {"role": "assistant", "content": "b"}, *as_messages("c")]


def require_tokenizer(folder: Path) -> None:
    """Refuse a folder with no vocabulary, for which transformers would silently make an empty tokenizer."""
    if not any((folder / name).exists() for name in VOCABULARY_FILES):
        raise LoadError(f"{folder} has no tokenizer.json. Save the tokenizer beside the model, or choose another copy.")


def _json_if_present(path: Path) -> Json:
    return read_json(path) if path.exists() else {}


class Tokenizer:
    def __init__(
        self, folder: Path, instruction: str = "", by_model_type: bool = False, reserved: Collection[int] = ()
    ) -> None:
        """Read the tokenizer in `folder`.

        `instruction` goes before every user turn. With `by_model_type`, transformers chooses the tokenizer's class,
        which it can for the families that it knows. `reserved` ids, such as the mask's, count as markers whatever the
        tokenizer's files say.
        """
        saved = _json_if_present(folder / "tokenizer.json")
        settings = _json_if_present(folder / "tokenizer_config.json")
        # transformers' GPT-2 class drops the file's further splitting rules, such as SmolLM2's for digits.
        splits_further = (saved.get("pre_tokenizer") or {}).get("type") == "Sequence"
        as_saved = not by_model_type or (str(settings.get("tokenizer_class")).startswith("GPT2") and splits_further)
        with asking_transformers(f"the tokenizer of {folder}") as transformers:
            kind = transformers.PreTrainedTokenizerFast if as_saved else transformers.AutoTokenizer
            self._stock = kind.from_pretrained(folder, trust_remote_code=by_model_type and trusts_remote_code())
        if not hasattr(self._stock, "backend_tokenizer"):
            raise LoadError(
                f"The tokenizer of {folder} is not one of the tokenizers library's, which alone is read here."
            )
        self._encoder = self._stock.backend_tokenizer
        self._encoder.no_truncation()
        self._encoder.no_padding()
        self.template = ChatTemplate(self._stock, instruction)
        self._added: dict[int, str] = {
            token: added.content for token, added in self._encoder.get_added_tokens_decoder().items()
        }
        self._markers = Markers(self._encoder, {*self.special_ids, *reserved, *self._turn_markers()})
        self._byte_level = "ByteLevel" in str(self._encoder.decoder)
        self._unknown = self._encoder.token_to_id(getattr(self._encoder.model, "unk_token", None) or "")

    def vocabulary(self) -> tuple[dict[int, str], set[int]]:
        """Return each id's token, and the ids that were added after the tokenizer was trained."""
        return {token: name for name, token in self._encoder.get_vocab().items()}, set(self._added)

    @property
    def special_ids(self) -> frozenset[int]:
        return frozenset(token for token, added in self._encoder.get_added_tokens_decoder().items() if added.special)

    def encode(self, text: str) -> list[int]:
        """Encode `text` with nothing added. Markers in it become their ids."""
        return list(self._encoder.encode(text, add_special_tokens=False).ids)

    def encode_raw(self, text: str) -> list[int]:
        """Encode `text` with no template, after the model's start token if it has one. Markers become their ids."""
        return list(self._encoder.encode(text).ids)

    def encode_chat(self, prompt: Prompt, options: Json) -> list[int]:
        """Return the ids that `apply_chat_template` gives before a reply, except that a typed marker stays text."""
        messages = as_messages(prompt)
        if len(messages) > 1:
            self.template.require_every_turn(messages, options)
        if self._markers.typed_in(messages, options):
            return self._markers.encode(self.template.render, messages, options, add_start=not self.template)
        text = self.template.render(messages, options)
        return list(self._stock.encode(text, add_special_tokens=not self.template, verbose=False))

    def pinned(self, options: Json) -> Json:
        return self.template.pinned(options)

    def left_out(self, prompt: Prompt, options: Json) -> list[str]:
        return self.template.left_out(as_messages(prompt), options)

    def decode(self, ids: list[int]) -> str:
        """Return the text without markers. A character that the last tokens leave unfinished is dropped."""
        whole = ids[: len(ids) - self._unfinished_fallback_bytes(ids)]
        return str(self._stock.decode(whole, skip_special_tokens=True)).rstrip("\ufffd")

    def settled_text(self, ids: list[int]) -> str:
        """Return the part of `decode(ids)` that stays the same whichever tokens follow."""
        # One bad byte turns a whole run of byte tokens into U+FFFD, so a run is settled only once it has ended.
        end = len(ids)
        while end and self._may_be_in_a_run_of_bytes(ids[end - 1]):
            end -= 1
        text = self.decode(ids[:end])
        return _MAY_BE_TIDIED.sub("", text) if self._stock.clean_up_tokenization_spaces else text

    def _may_be_in_a_run_of_bytes(self, token: int) -> bool:
        """A marker or an unknown id is dropped from the text, so it does not end a run."""
        name = self._encoder.id_to_token(token)
        return name is None or token in self._added or bool(_FALLBACK_BYTE.fullmatch(name))

    def token_bytes(self, token: int) -> bytes:
        """Return what one token adds to the text, which may be part of a character."""
        if token in self._added:
            return self._added[token].encode()
        name = self._encoder.id_to_token(token)
        if name is None:
            return f"<id {token}>".encode()
        if self._byte_level and all(character in _BYTE_OF for character in name):
            return bytes(_BYTE_OF[character] for character in name)
        if byte := _FALLBACK_BYTE.fullmatch(name):
            return bytes.fromhex(byte[1])
        return str(name).replace("▁", " ").encode()

    def unknown_words(self, message: str) -> list[str]:
        """Return the words of `message` that a word-level vocabulary lacks."""
        if self._unknown is None:
            return []
        encoding = self._encoder.encode(message, add_special_tokens=False)
        spans = [span for token, span in zip(encoding.ids, encoding.offsets, strict=True) if token == self._unknown]
        words = [message[start:end].strip() for start, end in spans]
        return list(dict.fromkeys(word for word in words if word))

    def _unfinished_fallback_bytes(self, ids: list[int]) -> int:
        """Count the byte tokens at the end that make only part of a character.

        Decoding them would turn the whole characters before them into U+FFFD too.
        """
        tail = b""
        for token in reversed(ids[-3:]):
            if not _FALLBACK_BYTE.fullmatch(self._encoder.id_to_token(token) or ""):
                break
            tail = self.token_bytes(token) + tail
        decoder = codecs.getincrementaldecoder("utf-8")("ignore")
        decoder.decode(tail)
        undecoded, _ = decoder.getstate()
        return len(undecoded)

    def _turn_markers(self) -> list[int]:
        """Return the added tokens that the template puts between turns.

        A fine-tune often forgets to mark them as special.
        """
        with suppress(InputError):
            text = self.template.render(_SMALL_TALK, {}, for_a_reply=False)
            return [
                token for token, name in self._added.items() if name in text and re.fullmatch(r"[<\[].+[>\]]", name)
            ]
        return []
