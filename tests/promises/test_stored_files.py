"""Whatever users stored with an earlier release still opens, with nothing lost."""

import json
import shutil

import decoding
from app.exports.results import results_view
from decoding.bench.folder import ResultFolder
from decoding.engines.cpu.engine import CpuEngine
from decoding.engines.eager import EagerEngine
from decoding.engines.graphs import GraphEngine
from tests.conftest import CAUSAL, DATA
from tests.promises.test_programs import assert_kept

STORED = DATA / "format-1"


def test_a_race_opens_whole():
    saved = json.loads((STORED / "race.json").read_text())
    assert_kept(saved, decoding.read_trace(STORED / "race.json"))


def test_a_benchmark_folder_opens(tmp_path):
    folder = ResultFolder(shutil.copytree(STORED / "benchmark", tmp_path / "copy"))
    view = results_view(folder.run(), folder.responses())
    assert [(row["schedule"], row["prompts"]) for row in view["summary"]] == [("linear", 2), ("packed", 2)]
    released_columns = (STORED / "benchmark" / "summary.csv").read_text().splitlines()[0].split(",")
    columns = view["csv"].splitlines()[0].split(",")
    assert [column for column in columns if column in released_columns] == released_columns


def test_a_drafter_loads():
    run = decoding.generate(decoding.load(CAUSAL, adapter=STORED / "drafter"), "sun")
    assert run.nfe < 0.8 * len(run.tokens)


def test_a_drafter_of_format_2_loads_with_its_guide_and_races():
    model = decoding.load(CAUSAL, adapter=DATA / "begun" / "2bfe2ea" / "training")
    assert model.guide.phrases
    assert model.head is None
    plain, *others = (decoding.generate(model, "sun", lane, max_new_tokens=12) for lane in ("ar", "packed", "tree"))
    assert [run.tokens for run in others] == [plain.tokens] * 2


def test_engines_keep_the_names_that_a_resumed_benchmark_compares():
    names = [engine.__name__ for engine in (EagerEngine, GraphEngine, CpuEngine)]
    assert names == ["EagerEngine", "GraphEngine", "CpuEngine"]


def test_a_race_of_format_2_opens_whole():
    saved = json.loads((DATA / "format-2" / "race.json").read_text(encoding="utf-8"))
    opened = decoding.read_trace(DATA / "format-2" / "race.json")
    assert opened | {"verdict": None} == saved | {"verdict": None}
    assert opened["verdict"]["winner"] == saved["verdict"]["winner"]
