"""Use a running llama.cpp server as a baseline."""

import json
import re
import time
import urllib.error
import urllib.request
from pathlib import Path

from decoding.errors import InputError
from decoding.files import Json, read_limited

SPINNING_SECONDS = 0.4
"""The server's threads spin for this long after an answer, which would slow whichever lane comes next."""
WIDE_INSTRUCTIONS = re.compile(r"\b(AVX2|AVX512|NEON|SVE) = 1|\b(CUDA|ROCm|Metal|MTL) :")


def build_warning(build: str) -> str | None:
    """Return a warning unless the description of the build shows vector instructions or a GPU."""
    if WIDE_INSTRUCTIONS.search(build):
        return None
    return (
        "Nothing shows that this llama.cpp uses AVX2, NEON or a GPU, and a build without them is several times "
        "slower. Do not quote its speed until it is measured again with the server's log, which names them."
    )


class LlamaServer:
    """This is a client of the llama-server at `address`, which the user has started with the same model."""

    def __init__(self, address: str) -> None:
        self._address = address

    def decode(self, ids: list[int], cap: int) -> tuple[list[int], float, int]:
        """Return the new tokens, the seconds and the main model's calls.

        The seconds are by the server's own clock, so HTTP is not held against it.
        """
        greedy = {"samplers": ["top_k"], "top_k": 1, "cache_prompt": False, "return_tokens": True}
        reply = self._ask("completion", {"prompt": ids, "n_predict": cap, **greedy}, "tokens", "timings")
        tokens, timings = reply["tokens"], reply["timings"]
        # Each call gives one token of its own, beside the guesses of a draft model that it accepts.
        calls = max(1, len(tokens) - timings.get("draft_n_accepted", 0))
        time.sleep(SPINNING_SECONDS)
        return tokens, (timings["prompt_ms"] + timings["predicted_ms"]) / 1000, calls

    def build(self, log: Path | None) -> str:
        """Describe the server's build. It tells its version to anyone, but its instruction set only to its `log`."""
        properties = self._ask("props", None, "model_path")
        parts = [str(properties.get("build_info", "no version")), Path(properties["model_path"]).name]
        if log:
            found = re.findall(r"system_info: (.*\S)", read_limited(log).decode(errors="replace"))
            if not found:
                raise InputError(f"{log} has no system_info line. Start llama-server with -lv 4 --log-file {log}.")
            parts.append(found[-1])
        return "; ".join(parts)

    def _ask(self, route: str, body: Json | None, *needed: str) -> Json:
        """POST `body` to the route, or GET it if there is none. The reply must have the keys `needed`."""
        try:
            data = None if body is None else json.dumps(body).encode()
            with urllib.request.urlopen(f"{self._address.rstrip('/')}/{route}", data, timeout=600) as response:
                reply: Json = json.load(response)
            if missing := [key for key in needed if key not in reply]:
                raise ValueError(f"its reply has no {missing[0]}")
        except urllib.error.HTTPError as error:
            said = error.read(2000).decode(errors="replace")
            reason = re.search(r'"message":\s*"((?:[^"\\]|\\.)*)"', said)
            cause = reason[1] if reason else error.reason
            raise InputError(f"The server at {self._address} refused with status {error.code}: {cause}") from None
        except (OSError, ValueError) as error:
            raise InputError(
                f"No llama.cpp server answered at {self._address} ({error}). Start llama-server there."
            ) from None
        return reply
