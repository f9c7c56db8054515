"""Write the races that questions are dealt from: some of the gallery, and more with wide drafts.

    python -m scripts.data.question_races NUMBER

An assignment's link names a set of questions by its number, so an existing set is never made again.
"""

import gzip
import json
import sys

import decoding
from decoding.assets import asset
from decoding.files import packed_json
from decoding.prompts import classroom

MORE_WIDTHS = [6, 8, 10, 12, 12, 15, 15, 20, 24, 31]
LANES = {
    "opening": ["quadratic", "packed"],
    "code": ["linear"],
    "loses": ["linear", "packed"],
    "small": ["linear", "quadratic", "packed"],
    "methods": ["linear", "packed"],
    "regime": ["linear", "quadratic", "packed"],
}


def main(number: int) -> None:
    races = []
    for name, schedules in LANES.items():
        trace = json.loads(gzip.decompress(asset("recordings", f"{name}.json.gz").read_bytes()))
        lanes = [lane for lane in trace["lanes"] if lane["schedule"] in schedules]
        races.append(trace | {"lanes": lanes, "verdict": None})
    model = decoding.load("classroom", device="cpu")
    for problem, width in zip(classroom.problems(len(MORE_WIDTHS), "test"), MORE_WIDTHS, strict=True):
        trace = decoding.collect(decoding.race(model, problem.question, ["linear", "packed"], width))
        races.append(trace | {"verdict": None})
    with open(asset("recordings", f"questions-{number}.json.gz"), "xb") as file:
        file.write(packed_json(races))


if __name__ == "__main__":
    main(int(sys.argv[1]))
