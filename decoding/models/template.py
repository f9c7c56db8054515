"""Apply a model's chat template through transformers, with a fixed date, and say what the template leaves out."""

import datetime
import inspect
import json
import re
from typing import Any

from decoding.core.conversation import TODAY, Message
from decoding.errors import InputError
from decoding.files import Json

_CLOCK = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_PROBE = "probe7f3a9c"
"""This text takes the place of a turn's own, to show whether the template keeps that turn."""
_OPTIONAL_FIELDS = {"tool_calls": "tool calls", "tools": "the tools' definitions", "name": "speakers' names"}
"""A message may have these fields beside its text. Each is given with its name in words."""


def _on_date(source: str, date: datetime.date) -> str:
    """Return the template with each reading of the clock written out, because transformers takes no other clock."""
    return _CLOCK.sub(lambda call: json.dumps(date.strftime(call[2]), ensure_ascii=False), source)


class ChatTemplate:
    """This wraps the chat template of a transformers tokenizer. It is false if the model has none."""

    def __init__(self, stock: Any, instruction: str) -> None:
        """`instruction` goes before every user turn."""
        self._stock = stock
        self._instruction = instruction
        self._source = str(stock.chat_template or "")
        # A visitor may set a template's variables, but never how transformers renders it, least of all its source.
        own_arguments = set(inspect.signature(stock.apply_chat_template).parameters) - {"tools", "documents"}
        self._reserved = own_arguments | {
            "self",
            "messages",
            "conversations",
            "strftime_now",
            *stock.special_tokens_map,
        }

    def __bool__(self) -> bool:
        return bool(self._source)

    def pinned(self, options: Json) -> Json:
        """Add today's date to `options` if the template reads the clock, so that a run can record and keep it."""
        if "strftime_now" in self._source and TODAY not in options:
            return options | {TODAY: datetime.datetime.now().date().isoformat()}
        return options

    def render(self, messages: list[Message], options: Json, for_a_reply: bool = True) -> str:
        """Return the model's input as text. Without a template, that is the turns' text joined together."""
        turns = []
        for message in messages:
            turn = {key: value for key, value in message.items() if key != "tools"}
            if message["role"] == "user":
                turn["content"] = self._instruction + message["content"]
            turns.append(turn)
        if not self:
            return "".join(str(turn["content"]) for turn in turns)
        if reserved := sorted(self._reserved & options.keys()):
            raise InputError(f"{reserved[0]} is not an option of a chat template. Leave it out.")
        variables = {key: value for key, value in options.items() if key != TODAY}
        if "tools" in messages[-1]:
            variables["tools"] = messages[-1]["tools"]
        try:
            if TODAY in options:
                source = self._stock.get_chat_template(tools=variables.get("tools"))
                variables["chat_template"] = _on_date(source, datetime.date.fromisoformat(options[TODAY]))
            return str(
                self._stock.apply_chat_template(turns, tokenize=False, add_generation_prompt=for_a_reply, **variables)
            )
        except Exception as error:  # A template is a program, and can fail in any way.
            raise InputError(f"This model's chat template refuses the conversation: {error}") from None

    def require_every_turn(self, messages: list[Message], options: Json) -> None:
        """Refuse a conversation if the template would drop the text of any of its turns."""
        if not self:
            raise InputError("This model has no chat template, so it takes no system prompt or history. Give one text.")
        # Beside a tool call, some templates mean to drop the words.
        spoken = [index for index, turn in enumerate(messages) if turn["content"].strip() and "tool_calls" not in turn]
        probes = list(messages)
        for index in spoken:
            probes[index] = {**messages[index], "content": f"{_PROBE}{index};"}
        text = self.render(probes, options)
        for index in spoken:
            if f"{_PROBE}{index};" not in text:
                raise InputError(
                    f"This model's chat template leaves out turn {index + 1} ({messages[index]['role']}) of this "
                    f"conversation, whose last turn is the {messages[-1]['role']}'s. The model would never see it. "
                    "Move its words into a user's turn, or remove it."
                )

    def left_out(self, messages: list[Message], options: Json) -> list[str]:
        """Return a sentence for each thing, beside the turns' text, that this template has no place for."""
        unknown = [key for key in options if key != TODAY and not re.search(rf"\b{key}\b", self._source)]
        wanted = [f"the option {key}" for key in unknown]
        for key, what in _OPTIONAL_FIELDS.items():
            without: Any = [{name: part for name, part in turn.items() if name != key} for turn in messages]
            # In a tool's turn, "name" names the tool and not a speaker.
            is_given = any(key in turn for turn in messages if turn["role"] != "tool" or key != "name")
            if is_given and self._renders_alike(messages, without, options):
                wanted.append(what)
        return [f"This model's chat template has no place for {what}, which the model does not get." for what in wanted]

    def _renders_alike(self, messages: list[Message], others: list[Message], options: Json) -> bool:
        try:
            return self.render(messages, options) == self.render(others, options)
        except InputError:
            return False
