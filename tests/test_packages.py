"""Imports go one way: a package may use only the packages before it."""

import ast
import re

import pytest

from scripts.serving import ROOT

PACKAGES = {
    "decoding": [
        "errors", "limits", "files", "assets", "core", "prompts", "layouts", "schedules", "network", "engines",
        "models", "traces", "races", "bench", "costs", "lessons", "training", "checks", "__init__",
    ],
    "app": ["exports", "hosting", "page", "commands", "cli", "__init__", "__main__"],
}  # fmt: skip
FORBIDDEN = {"decoding": {"app", "gradio", "plotly"}, "app": {"torch", "numba", "safetensors"}}
SCRIPT_PACKAGES = [
    "lib",
    "trace",
    "questions",
    "state",
    "ui",
    "bridge",
    "race",
    "lab",
    "homework",
    "learn",
    "benchmark",
    "standalone.js",
    "site.js",
]


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("package", PACKAGES)
def test_python_imports_go_one_way(package):
    packages = PACKAGES[package]
    for path in (ROOT / package).rglob("*.py"):
        own = packages.index(path.relative_to(ROOT / package).parts[0].removesuffix(".py"))
        for first, *rest in imports(path):
            assert first not in FORBIDDEN[package], f"{path} imports {first}"
            if first == package:
                assert rest[0] in packages[: own + 1], f"{path} imports {package}.{rest[0]}"


def test_javascript_imports_go_one_way_and_the_logic_needs_no_dom():
    folder = ROOT / "assets" / "js"
    for path in folder.rglob("*.js"):
        folder_name, source = path.relative_to(folder).parts[0], path.read_text()
        for target in re.findall(r'from "([^"]+)"', source):
            other = (path.parent / target).resolve().relative_to(folder).parts[0]
            assert other in SCRIPT_PACKAGES[: SCRIPT_PACKAGES.index(folder_name) + 1], f"{path} imports {target}"
        assert folder_name not in ("lib", "trace", "questions", "state") or not re.search(
            r"\b(document|window)\.\w", source
        ), path
        assert not re.search(r"\._(fullLayout|fullData|offset)|__data__|\.l2p\(", source), f"{path}: Plotly's internals"


def test_models_and_views_know_no_schedule_by_name():
    """Lessons, the lab and the paper's figures are about particular schedules, so they may name them."""
    views = [
        path
        for folder_name in ("trace", "state", "ui", "race")
        for path in (ROOT / "assets/js" / folder_name).glob("*.js")
    ]
    # A catalog entry holds the widths that were tuned for its model, by schedule.
    models = [path for path in (ROOT / "decoding/models").glob("*.py") if path.name != "catalog.py"]
    for path in [*models, *views]:
        assert not re.search(r'"(ar|quadratic|packed|branched|native)"', path.read_text()), path
