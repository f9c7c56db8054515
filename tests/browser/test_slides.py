"""Slides, clips and exported pages, tested by what is in them."""

import gzip
import json
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from PIL import Image
from playwright.sync_api import expect

import decoding
from decoding.assets import asset
from tests.browser.conftest import badge, choose, open_race, saved, set_clock
from tests.conftest import PROBLEM, unavailable

SVG = "{http://www.w3.org/2000/svg}"
# Lays a drawing out, and names what sticks out of its frame.
OUTSIDE = """(text) => {
  const drawing = document.body.appendChild(new DOMParser().parseFromString(text, "image/svg+xml").documentElement);
  const frame = drawing.getBoundingClientRect();
  const outside = [...drawing.querySelectorAll("rect, text, path")].filter((shape) => {
    const box = shape.getBoundingClientRect();
    return Math.max(frame.left - box.left, box.right - frame.right, frame.top - box.top, box.bottom - frame.bottom) > 1;
  });
  drawing.remove();
  return outside.map((shape) => shape.outerHTML);
}"""
TINT = """() => {
  const pen = document.createElement("canvas").getContext("2d");
  pen.fillStyle = getComputedStyle(document.querySelector(".band[data-lane=packed] .cell.kept rect")).fill;
  pen.fillRect(0, 0, 1, 1);
  return [...pen.getImageData(0, 0, 1, 1).data.slice(0, 3)];
}"""
SHOW_CALL = """([key, share]) => {
  const { player } = document.querySelector("#race-view .ps").view;
  const lane = player.lanes.find(({ lane }) => lane.key === key);
  const calls = lane.calls.findIndex(({ step, gain }) => gain && step >= share * lane.lane.steps.length) + 1;
  player.seekCall(lane, calls);
  return lane.calls[calls - 1].step;
}"""


@pytest.fixture(scope="module")
def races(classroom_model, nemotron):
    names = ("sampling", "any-order", "everyday")
    made = {name: json.loads(gzip.decompress(asset("recordings", f"{name}.json.gz").read_bytes())) for name in names}
    made["wide"] = decoding.collect(decoding.race(classroom_model, PROBLEM, ["linear:31", "quadratic", "tree"]))
    long = made["long"] = decoding.collect(decoding.race(nemotron, "sun " * 600, ["linear", "packed"], 4, 40))
    long["vocabulary"] = {id_: f"\x1b{id_}\x00" for id_ in long["vocabulary"]}  # XML cannot hold these
    return made


def of_class(drawing, *names):
    return [part for part in drawing.iter() if set(names) <= set(part.get("class", "").split())]


def words(part):
    return " ".join(text.text or "" for text in part.iter(f"{SVG}text"))


def check_figure_1(drawing, trace):
    for strip, lane in zip(of_class(drawing, "strip"), trace["lanes"], strict=True):
        rows = [
            int(re.search(r"(\d+) row", box.get("data-tip").replace(",", ""))[1]) for box in of_class(strip, "call")
        ]
        assert len(rows) >= min(2, lane["nfe"])
        assert rows == [call["rows"] for step in lane["steps"] for call in step["calls"]][: len(rows)]


def check_figure_2(drawing, step):
    accepted = {
        cell.get("data-position") for row in of_class(drawing, "row-result") for cell in of_class(row, "cell", "draft")
    }
    said = re.search(r"Accepts (\d+)|With no draft to check", words(drawing))
    assert int(said[1] or 0) == len(accepted) == step["accepted"]
    if "tree" in step:
        edges = {int(edge.get("data-to")): int(edge.get("data-from")) for edge in of_class(drawing, "edge")}
        assert edges == {node: cell["parent"] for node, cell in enumerate(step["tree"])}
        assert len(of_class(drawing, "edge", "taken")) == step["accepted"]


def check_masks(drawing):
    assert of_class(drawing, "named-mask")
    assert "solid rows verify" in words(drawing)
    for mask in of_class(drawing, "named-mask"):
        drawn = {row for run in of_class(mask, "run") for row in re.findall(r"M\d+ (\d+)", run.get("d"))}
        assert int(re.search(r"(\d+) rows?\b", words(mask))[1]) == len(drawn)


def test_every_slide_is_whole_and_true(visit, races, tmp_path):
    page = visit()
    expect(badge(page)).to_contain_text("Recording")

    def slide(name):
        text = saved(page, name, tmp_path, "Share").read_text(encoding="utf-8")
        assert page.evaluate(OUTSIDE, text) == []
        assert "var(--" not in text  # outside the page its variables mean nothing, and such a shape is drawn black
        return ElementTree.fromstring(text)

    for name, trace in races.items():
        open_race(page, name, trace)
        lane = [lane for lane in trace["lanes"] if lane["kind"] == "speculative"][-1]
        page.evaluate(SHOW_CALL, [lane["key"], 0])
        page.evaluate("document.querySelector('#race-view .ps').view.player.setClock('calls')")
        check_masks(slide("The masks"))  # of the prompt's call, where most rows are folded away
        step = lane["steps"][page.evaluate(SHOW_CALL, [lane["key"], 0.3])]
        check_figure_2(slide("Figure 2"), step)
        assert len(of_class(slide("The picture"), "band")) == sum(each["kind"] != "plain" for each in trace["lanes"])
        page.evaluate("document.querySelector('#race-view .ps').view.player.setClock('time')")
        check_figure_1(slide("Figure 1"), trace)


@pytest.mark.parametrize("name", ["The picture", "Figure 2"])
def test_outside_a_browser_a_carried_token_is_tinted_and_no_cell_is_black(visit, tmp_path, name):
    if not shutil.which("rsvg-convert"):
        unavailable("rsvg-convert is not installed")
    page = visit("#recording=small")
    expect(page.locator(".about .prompt")).to_contain_text("shells")
    tint = page.evaluate(TINT)
    subprocess.run(["rsvg-convert", saved(page, name, tmp_path, "Share"), "-o", tmp_path / "slide.png"], check=True)
    with Image.open(tmp_path / "slide.png") as slide:
        areas = {colour: area for area, colour in slide.convert("RGB").getcolors(2**24)}
    assert areas.get(tuple(tint), 0) > 1000
    assert (0, 0, 0) not in areas  # Our ink is not quite black.


def test_an_exported_page_opens_on_the_clock_and_the_winner_that_were_shown(visit, tmp_path):
    page = visit()
    choose(page, "Examples", "Dear rows")
    expect(page.locator(".about .prompt")).to_contain_text("prime")
    set_clock(page, "Model calls")
    expect(page.locator(".headline")).to_contain_text("Packed-SS wins")
    exported = visit(saved(page, "Export HTML", tmp_path, "Share").as_uri(), offline=True)
    expect(exported.locator(".headline")).to_have_text(page.locator(".headline").inner_text())
