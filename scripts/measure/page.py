"""Measure the page in Chromium, on an otherwise idle machine: the figures of docs/performance.md.

python -m scripts.measure.page
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
from gradio_client import Client

import decoding
from app.exports.standalone import race_page
from app.page.choices import PAPER_WIDTHS
from decoding.models.catalog import CATALOG
from decoding.races.settings import shared_width
from scripts.serving import ROOT, chromium, serve

PROMPT = "Write a Python function that checks whether a number is prime."
ENDLESS_PROMPT = "Count from 1 to 1000, one number on each line."
PROBLEM = "Mia has 9 shells, buys 6 more and then gives 4 to Omar. How many shells does Mia have now?"
LONG_RACE_TOKENS = 1024
RACES = 3
WIDTH = shared_width(CATALOG["smollm2-135m"].profile)
AS_THE_PAGE = ["--model", "smollm2-135m", "--dtype", "int8", "--width", str(WIDTH)]
STRIDES = {"dragging": 9, "jumping": 739}  # of the slider's 2,000 places
# Each step is timed to the end of layout, and again to the frame after it is painted.
SCRUB = """async (stride) => {
  const slider = document.querySelector('[aria-label="Playback position"]'), drawn = [], painted = [];
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  for (let i = 1; i <= 200; i++) {
    await frame();
    const started = performance.now();
    slider.value = (i * stride) % 2000;
    slider.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
    drawn.push(performance.now() - started);
    await frame();
    painted.push(performance.now() - started);
  }
  return [drawn, painted];
}"""
# A live race is drawn by the same calls as one that plays.
PLAY = """async () => {
  const { player } = document.querySelector("#root").view, draw = player.onChange, all = [], pictures = [];
  player.seek(0);
  player.play();
  player.onChange = () => {
    const [bands, started] = [[...document.querySelectorAll(".band")], performance.now()];
    draw();
    document.body.offsetHeight;
    all.push(performance.now() - started);
    if (bands.some((band) => !band.isConnected)) pictures.push(all.at(-1));
  };
  await new Promise((done) => setTimeout(done, 7000));
  return [all, pictures];
}"""


def command_line(*arguments: str) -> Any:
    command = [sys.executable, "-m", "app", "race", *arguments, *AS_THE_PAGE, "--json"]
    return json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)


def speed(trace: Any) -> float:
    return float(sum(len(lane["tokens"]) for lane in trace["lanes"]) / sum(lane["seconds"] for lane in trace["lanes"]))


def measure_racing() -> None:
    command_line(PROMPT)  # downloads and compiles, so that the start below is a warm one
    started = time.monotonic()
    with serve("--model", "smollm2-135m") as server:
        print(f"Page served after {time.monotonic() - started:.1f} s")
        Client(server.url, verbose=False).predict(PROMPT, max_new_tokens=1, dtype="int8", api_name="/race")
        print(f"First race answered after {time.monotonic() - started:.1f} s")
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(server.url)
            page.get_by_label("Prompt", exact=True).first.fill(PROMPT)
            page.wait_for_selector(".track-row")
            ratios = []
            for _ in range(RACES):
                alone = speed(command_line(PROMPT))
                page.get_by_role("button", name="Race", exact=True).click()
                page.wait_for_selector(".badge.live")
                page.wait_for_timeout(6000)  # Playwright's own polling would compete with the race
                page.wait_for_selector(".badge.live", state="detached", timeout=120_000)
                ratios.append(speed(page.evaluate("document.querySelector('#race-view .ps').view.trace")) / alone)
            print(
                "Tokens/s with the page drawing / on the command line:", *(f"{ratio:.2f}" for ratio in sorted(ratios))
            )
            print(f"Server resident memory: {psutil.Process(server.pid).memory_info().rss / 1e9:.2f} GB")


def report(name: str, times: list[float]) -> None:
    median, tail = statistics.median(times), statistics.quantiles(times, n=20)[-1]
    print(f"{name}: median {median:.1f} ms, 95th percentile {tail:.1f} ms, of {len(times)}")


def measure_drawing(name: str, model: str, prompt: str, **settings: Any) -> None:
    trace = decoding.collect(decoding.race(replace(decoding.load(model, dtype="int8"), stops=()), prompt, **settings))
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        saved = Path(folder, "long.html")
        saved.write_text(race_page(trace), encoding="utf-8")
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(saved.as_uri())
        page.wait_for_selector(".mask-panel svg")
        for motion, stride in STRIDES.items():
            for stage, times in zip(("layout", "paint"), page.evaluate(SCRUB, stride), strict=True):
                report(f"{name}, {motion}, to {stage}", times)
        every_frame, with_a_picture = page.evaluate(PLAY)
        report(f"{name}, playing, to layout", every_frame)
        report(f"{name}, playing, frames with a new band", with_a_picture)


if __name__ == "__main__":
    measure_racing()
    measure_drawing("Four lanes of 1,024 tokens", "smollm2-135m", ENDLESS_PROMPT, max_new_tokens=LONG_RACE_TOKENS)
    measure_drawing("The paper's widths", "classroom", PROBLEM, width=PAPER_WIDTHS, max_new_tokens=160)
    measure_drawing("W = 31 in every lane", "classroom", PROBLEM, width=31, max_new_tokens=160)
