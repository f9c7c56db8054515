"""Measure the page in Chromium, on an otherwise idle machine: the figures of docs/performance.md.

python scripts/measure_page.py
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import psutil
from gradio_client import Client
from serving import ROOT, chromium, serve

PROMPT = "Write a Python function that checks whether a number is prime."
ENDLESS_PROMPT = "Count from 1 to 1000, one number on each line."
RACES = 5
# Each step is a jump to a random place, timed to the end of layout, and again to the frame after it is painted.
SCRUB = """async () => {
  const slider = document.querySelector(".scrub"), drawn = [], painted = [];
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  for (let i = 1; i <= 200; i++) {
    await frame();
    const started = performance.now();
    slider.value = (i * 739) % 2000;
    slider.dispatchEvent(new Event("input"));
    document.body.offsetHeight;
    drawn.push(performance.now() - started);
    await frame();
    painted.push(performance.now() - started);
  }
  return [drawn, painted];
}"""


def command_line(*arguments: str) -> Any:
    command = [sys.executable, "-m", "app", "race", *arguments, "--model", "smollm2-135m", "--json"]
    return json.loads(subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout)


def speed(trace: Any) -> float:
    return float(sum(len(lane["tokens"]) for lane in trace["lanes"]) / sum(lane["seconds"] for lane in trace["lanes"]))


def main() -> None:
    command_line(PROMPT)  # downloads and compiles, so that the start below is a warm one
    started = time.monotonic()
    with serve("--model", "smollm2-135m") as server, tempfile.TemporaryDirectory() as folder:
        print(f"Page served after {time.monotonic() - started:.1f} s")
        Client(server.url, verbose=False).predict(PROMPT, max_new_tokens=1, api_name="/race")
        print(f"First race answered after {time.monotonic() - started:.1f} s")
        with chromium() as browser:
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            page.goto(server.url)
            page.get_by_label("Prompt", exact=True).fill(PROMPT)
            page.wait_for_selector(".verdict", timeout=60_000)
            ratios = []
            for _ in range(RACES):
                alone = speed(command_line(PROMPT))
                page.get_by_role("button", name="Race", exact=True).click()
                page.wait_for_selector(".badge.live")
                page.wait_for_timeout(4000)  # Playwright's own polling would compete with the race
                page.wait_for_selector(".verdict", timeout=120_000)
                ratios.append(speed(page.evaluate("document.querySelector('#race-tab-view .ps').view.trace")) / alone)
            print(
                "Tokens/s with the page drawing / on the command line:", *(f"{ratio:.2f}" for ratio in sorted(ratios))
            )
            print(f"Server resident memory: {psutil.Process(server.pid).memory_info().rss / 1e9:.2f} GB")

            saved = Path(folder, "long.html")
            trace = command_line(ENDLESS_PROMPT, "--max-new-tokens", "1024", "--out", str(saved))
            page.goto(saved.as_uri())
            page.wait_for_selector(".main-svg")
            for name, times in zip(("to layout", "to paint"), page.evaluate(SCRUB), strict=True):
                median, tail = statistics.median(times), statistics.quantiles(times, n=20)[-1]
                tokens = len(trace["lanes"][0]["tokens"])
                print(f"Scrubbing {tokens} tokens, {name}: median {median:.0f} ms, 95th percentile {tail:.0f} ms")


if __name__ == "__main__":
    main()
