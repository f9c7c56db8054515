"""A program written against a release keeps working: whatever it could see then, it still sees."""

import json

import pytest

from tests.conftest import DATA
from tests.promises import surface

PINNED = json.loads((DATA / "format-1" / "surface.json").read_text())


def assert_kept(pinned, found, where=""):
    """Keys may be added. Nothing else may change."""
    if isinstance(pinned, dict):
        assert pinned.keys() <= found.keys(), where
        for key in pinned:
            assert_kept(pinned[key], found[key], f"{where}/{key}")
    elif isinstance(pinned, list):
        assert len(pinned) == len(found), where
        for index, pair in enumerate(zip(pinned, found, strict=True)):
            assert_kept(*pair, f"{where}/{index}")
    else:  # Processors round a probability's last digit differently.
        assert found == (pytest.approx(pinned, rel=2e-3) if isinstance(pinned, float) else pinned), where


@pytest.mark.parametrize("part", [surface.signatures, surface.results, surface.events, surface.flags])
def test_the_library_and_the_commands_are_as_released(part):
    assert_kept(PINNED[part.__name__], part())


def test_the_api_is_as_released(server):
    assert_kept(PINNED["api"], surface.api(server.url))


def test_the_variables_are_as_released(monkeypatch):
    from app.commands.serve import config_from, parse_arguments

    released = {"MAX_NEW_TOKENS": 11, "MAX_PROMPT_TOKENS": 12, "BENCHMARK_PROMPTS": 13, "QUEUE_SIZE": 14}
    released["PASSWORD"] = "open sesame"
    for name, value in (released | {"MODEL": "classroom-anyorder", "MODELS": "classroom"}).items():
        monkeypatch.setenv(f"PACKED_SS_{name}", str(value))
    config = config_from(parse_arguments([]))
    assert list(config.models) == ["classroom-anyorder", "classroom"]
    assert {name: getattr(config, name.lower()) for name in released} == released
