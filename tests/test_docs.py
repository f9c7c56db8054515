"""The docs against what they describe."""

import json
import re

from scripts.serving import ROOT

DOCS = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def test_the_glossary_is_the_pages_own():
    shown = json.loads((ROOT / "assets" / "glossary.json").read_text(encoding="utf-8"))
    rows = re.findall(r"(?m)^\| (.+?) \| (.+\.) \|$", (ROOT / "docs" / "glossary.md").read_text(encoding="utf-8"))
    assert dict(rows) == shown["terms"] | shown["symbols"]


def test_the_running_order_is_the_lectures_own_and_takes_twenty_minutes():
    slides = re.findall(r'title: "(.+)",\n +minutes: ([\d.]+)', (ROOT / "assets/js/learn/slides.js").read_text("utf-8"))
    assert re.findall(r"(?m)^\| (.+?) \| ([\d.]+) \|", (ROOT / "docs/teaching.md").read_text("utf-8")) == slides
    assert sum(float(minutes) for _, minutes in slides) == 20


def test_every_link_and_path_leads_somewhere():
    for doc in DOCS:
        text = doc.read_text(encoding="utf-8")
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = doc.parent / (path or doc.name)
            assert target.exists(), f"{doc.name} links to {path}"
            if anchor:
                headings = re.findall(r"(?m)^#+ (.+)", target.read_text(encoding="utf-8"))
                assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor
        for path in re.findall(r"`((?:app|assets|decoding|examples|scripts|tests)/[\w./-]*)`", text):
            assert (ROOT / path).exists(), f"{doc.name} names {path}"
