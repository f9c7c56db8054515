"""Race the schedules on one prompt."""

import argparse
import json
import sys
import time
from pathlib import Path
from typing import cast

from rich.live import Live
from rich.table import Table

from app.commands import REDRAW_SECONDS, add_model_arguments, console, load_model, outputs, say, table
from app.commands.prompting import add_decoding_arguments, race_options
from app.exports.standalone import race_page
from app.exports.text import printable
from decoding.core.conversation import Prompt, as_messages, with_system
from decoding.errors import InputError
from decoding.files import within_limit
from decoding.limits import MAX_FILE_BYTES
from decoding.prompts.checking import checked_conversation
from decoding.prompts.files import read_history
from decoding.prompts.messages import Conversation
from decoding.races.racing import Events, plan_race, run_race
from decoding.races.settings import DEFAULT_NEW_TOKENS
from decoding.traces.events import apply_event
from decoding.traces.schema import LaneTrace, Trace

HEADINGS = ("Lane", "W", "Tokens", "NFE", "Tokens/NFE", "ms/NFE", "Tokens/s", "Seconds", "End")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prompt", help="the user's message, or - to read it from standard input")
    parser.add_argument("--history", type=Path, help="earlier turns: one conversation, in any layout that bench reads")
    add_model_arguments(parser)
    add_decoding_arguments(parser, str(DEFAULT_NEW_TOKENS))
    outputs.add_overwrite_argument(parser)
    parser.add_argument("--json", action="store_true", help="print the trace instead of the table")
    parser.add_argument("--out", type=Path, help="save the race as .json, or as a self-contained .html replay")


def _standard_input(raw: bool) -> str:
    data = within_limit(sys.stdin.buffer.read(MAX_FILE_BYTES + 1), "Standard input")
    # Bytes that are not UTF-8 are kept as surrogates, so that the prompt's check can say where they are.
    return data.decode("utf-8" if raw else "utf-8-sig", "surrogateescape")


def _prompt(options: argparse.Namespace) -> Prompt:
    """Join the system prompt, the history and the user's message, and check them before any model is loaded."""
    text = _standard_input(options.raw) if options.prompt == "-" else options.prompt
    messages = as_messages(text)
    if options.history:
        history = read_history(options.history)
        for sentence in history.left_out():
            say(sentence)
        if history.prompts:
            messages = as_messages(history.prompts[0]) + messages
    messages = as_messages(with_system(messages, options.system))
    return checked_conversation(Conversation(messages), options.raw)


def run(options: argparse.Namespace) -> None:
    prompt = _prompt(options)
    chosen = race_options(options, DEFAULT_NEW_TOKENS)
    if options.out and options.out.suffix.lower() not in (".json", ".html", ".htm"):
        raise InputError(f"--out must end in .json or .html, not '{options.out.name}'.")
    out = outputs.OutputFile(options) if options.out else None
    model = load_model(options)
    plan = plan_race(model, prompt, chosen)
    if plan.encoded.unknown_words:
        say(f"This model does not know: {', '.join(plan.encoded.unknown_words[:20])}")
    for sentence in plan.encoded.left_out:
        say(sentence)
    trace = _watch(run_race(model, plan))
    try:
        if out:
            out.write(json.dumps(trace) if options.out.suffix.lower() == ".json" else race_page(trace))
            say(f"Saved {options.out}")
    finally:  # A race that could not be saved is still shown.
        if options.json:
            print(json.dumps(trace))
        else:
            _report(trace)


def _watch(events: Events) -> Trace:
    """Gather the race's events into a trace, and show its progress on standard error meanwhile."""
    trace = cast(Trace, {})  # The start event fills it.
    errors = console(stderr=True)
    drawn_at = 0.0
    with Live(console=errors, auto_refresh=False, transient=True) as live:
        for event in events:
            apply_event(trace, event)
            if errors.is_terminal and trace and time.monotonic() - drawn_at > REDRAW_SECONDS:
                live.update(_table(trace), refresh=True)
                drawn_at = time.monotonic()
            if event["event"] == "finish" and not errors.is_terminal:
                say(f"{trace['lanes'][event['lane']]['label']} finished")
    return trace


def _table(trace: Trace) -> Table:
    def row(lane: LaneTrace) -> list[str]:
        # A lane has its list of tokens only once it has finished.
        tokens = len(lane["tokens"]) or sum(len(step["emitted"]) for step in lane["steps"])
        nfe, seconds = max(lane["nfe"], 1), lane["seconds"]
        counts = [lane["label"], str(lane["width"] or "-"), str(tokens), str(lane["nfe"])]
        rates = [f"{tokens / nfe:.2f}", f"{1000 * seconds / nfe:.1f}", f"{tokens / seconds:.1f}" if seconds else "-"]
        return [*counts, *rates, f"{seconds:.3f}", lane["stop_reason"] or "..."]

    return table(HEADINGS, map(row, trace["lanes"]))


def _report(trace: Trace) -> None:
    """Print each distinct answer once, and then the table and the verdict."""
    lanes_by_answer: dict[str, list[str]] = {}
    for lane in trace["lanes"]:
        lanes_by_answer.setdefault(lane["text"], []).append(lane["label"])
    for answer, labels in lanes_by_answer.items():
        if len(lanes_by_answer) > 1:
            print(f"[{', '.join(labels)}]\n{printable(answer)}\n")
        else:
            print(printable(answer))
    console().print(_table(trace))
    verdict = trace["verdict"]
    assert verdict is not None
    lines = [verdict["headline"], *verdict["reasons"], verdict["outputs"], verdict["ending"], verdict["setup"]]
    print(printable("\n".join(filter(None, lines))))
