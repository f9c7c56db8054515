"""What the browser's views may ask the server for without queueing. None of it needs a model or leaves a file."""

import base64
import json
from typing import Any

from app.exports.results import results_view
from app.exports.standalone import shell
from decoding import InputError
from decoding.bench.folder import parse_responses, parse_run
from decoding.lessons import teaching
from decoding.prompts.records import decode_text
from decoding.traces.reader import parse_trace

Json = dict[str, Any]


def _upload(file: Json) -> tuple[bytes, str]:
    return base64.b64decode(file["content"]), str(file["name"])[-80:]


def open_race(file: Json) -> str:
    return json.dumps(parse_trace(*_upload(file)), separators=(",", ":"))


def open_results(request: Json) -> Json:
    run, responses = None, []
    for data, name in map(_upload, request["files"][:8]):
        if name.lower().endswith(".json"):
            run = parse_run(decode_text(data, name), name)
        elif not name.lower().endswith((".csv", ".html")):  # those two are made from the responses
            responses = parse_responses(decode_text(data, name), name)
    view = results_view(run, responses)
    if not view["summary"]:
        raise InputError(
            "No finished prompt was found. Choose a folder's responses.jsonl, and its run.json if you like."
        )
    return view


def page_shell(request: Json) -> str:
    return shell({"race": "race", "report": "report"}[request["kind"]])


def masks(request: Json) -> list[Json]:
    return teaching.mask_examples(request["layout"], request["schedule"], request["width"], request["draft"])


def by_hand(request: Json) -> Json:
    return teaching.iteration_by_hand(request["draft"])
