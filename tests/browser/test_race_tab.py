import csv
import json
from urllib.parse import urlencode
from xml.etree import ElementTree

import httpx
import torch
from playwright.sync_api import expect

import decoding
from app.exports.standalone import race_page
from app.page.site import REMEMBERED_TABS
from decoding.core.rows import visibility
from decoding.layouts import BlockLayout, Request
from scripts.serving import serve
from tests.browser.conftest import press, run_race, saved, shown_trace
from tests.conftest import HOSTILE, PROBLEM

HEATMAP = "document.querySelector('.inspector .plot-area').data?.[0].z"
LONG_RACE = {"model": "endless", "prompt": "zzz", "temperature": 50, "max_new_tokens": 2048, "width": 32}


def link(**settings):
    return "#" + urlencode({"race": json.dumps(settings)})


def crowd_out_every_tab(server):
    """Make Gradio forget the open tabs' components, as a crowd of visitors would."""
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        view = next(
            c["id"] for c in client.get("config").json()["components"] if c["props"].get("elem_id") == "race-tab-view"
        )
        for number in range(REMEMBERED_TABS + 1):
            ask = {"session_hash": f"crowd{number}", "component_id": view, "fn_name": "model_status", "data": {}}
            client.post("gradio_api/component_server", json=ask).raise_for_status()


def test_a_race_runs_and_every_view_follows_the_playhead(visit):
    page = visit(link(model="classroom", width=4))
    expect(page.locator(".race-title .badge")).to_contain_text("Recording of a real race")
    run_race(page, PROBLEM)
    trace = shown_trace(page)
    for lane in trace["lanes"]:
        expect(page.locator(f".lane.{lane['schedule']} .text")).to_have_text(lane["text"] + "<|im_end|>")
        expect(page.locator(f".lane.{lane['schedule']} dd").nth(1)).to_have_text(str(lane["nfe"]))
    expect(page.locator(".verdict")).to_contain_text("outputs are identical")
    charts = page.locator(".charts").bounding_box()
    assert charts["y"] + charts["height"] <= 900

    page.get_by_label("Race by").select_option("calls")
    fewest = min(trace["lanes"], key=lambda lane: lane["nfe"])["schedule"]
    expect(page.locator(f".lane.{fewest} .place")).to_have_text("1st")

    step = trace["lanes"][3]["steps"][1]
    page.locator(".lane.packed .text span").nth(step["emitted"][0]["position"]).click()
    expect(page.locator(".inspector h2")).to_have_text("Packed-SS · Iteration 1 · call 2")
    expect(page.locator(".inspector .cell.draft")).to_have_count(2 * step["accepted"])
    page.locator(".inspector .cell").first.hover()
    expect(page.locator(".ps-tip")).to_contain_text(f"drafter q = {step['draft'][0]['q']:.3f}"[:-1])
    layout = BlockLayout(1)
    rows = layout.plan(Request([(9, 0)], range(10, 20), [0] * 4, [layout.lone_branch(4)])).rows
    given = visibility(*torch.tensor([rows.sees, rows.group_starts, rows.group_ends]), torch.arange(-1, 10))
    page.wait_for_function(f"{HEATMAP}?.length === 10")
    assert [[bool(value) for value in row] for row in page.evaluate(HEATMAP)] == given.tolist()

    page.keyboard.press("Escape")
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".inspector h2")).to_contain_text("call 3")
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    page.get_by_label("Race by").select_option("projected")
    expect(page.locator(".banner")).to_contain_text("A projection")


def test_stop_then_race_shows_no_old_frame_and_a_zoom_holds(visit):
    page = visit(link(**LONG_RACE))
    expect(page.get_by_label("Prompt", exact=True)).to_have_value("zzz")
    press(page, "Race")
    expect(page.locator(".badge.live")).to_be_visible()
    chart = "document.querySelector('.charts .plot-area')"
    page.wait_for_function(f"{chart}.data?.[0].x.length > 1")
    box = page.locator(".charts .nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 30, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 120, box["y"] + 60, steps=3)
    page.mouse.up()
    page.wait_for_function(f"{chart}.layout.xaxis.autorange === false")
    zoom = page.evaluate(f"{chart}.layout.xaxis.range")
    press(page, "Stop")
    expect(page.locator(".race-title .badge")).to_contain_text("Stopped")
    page.wait_for_timeout(1000)  # Gradio's report that the job "failed" follows the stop
    expect(page.locator(".status:visible")).to_have_text("Stopped.")
    assert page.evaluate(f"{chart}.layout.xaxis.range") == zoom
    decoding.traces.reader.parse_trace(json.dumps(shown_trace(page)).encode())

    page.evaluate("(hash) => (location.hash = hash)", link(model="classroom"))
    expect(page.get_by_label("Prompt", exact=True)).to_have_value(PROBLEM)
    run_race(page, PROBLEM)
    assert all(lane["text"].endswith("answer is 11.") for lane in shown_trace(page)["lanes"])
    charts = page.locator(".charts").bounding_box()
    assert charts["y"] + charts["height"] <= 900  # beside the eight branches of Quadratic-SS at the paper's width


def test_hostile_text_stays_text_in_the_page_and_in_every_export(visit, tmp_path):
    page = visit()
    run_race(page, HOSTILE)
    expect(page.locator(".status:visible")).to_contain_text("This model does not know")
    trace = shown_trace(page)
    trace["vocabulary"] = dict.fromkeys(trace["vocabulary"], "=<b>x</b>")
    trace["model"]["name"] = trace["model"]["mode"] = HOSTILE
    (tmp_path / "in.json").write_text(json.dumps(trace))
    page.get_by_label("Open a race").set_input_files(tmp_path / "in.json")
    expect(page.locator(".race-title .badge")).to_have_text("Saved race: in.json")
    press(page, "Go to the end")
    expect(page.locator(".verdict")).to_contain_text(HOSTILE)
    expect(page.locator(".inspector .ytick text").first).to_contain_text("=<b>x</b>")

    for content, message in [("{", "not JSON"), ('{"format": 9, "lanes": []}', "newer release")]:
        (tmp_path / "bad.json").write_text(content)
        page.get_by_label("Open a race").set_input_files(tmp_path / "bad.json")
        expect(page.locator(".status.error")).to_contain_text(message)
    assert decoding.read_trace(saved(page, "Save JSON", tmp_path))["lanes"] == trace["lanes"]
    with open(saved(page, "Save CSV", tmp_path), encoding="utf-8-sig", newline="") as file:
        assert {row["text"][:2] for row in csv.DictReader(file)} == {"'="}
    assert "=<b>x</b>" in list(ElementTree.parse(saved(page, "Save grid as SVG", tmp_path)).getroot().itertext())
    assert saved(page, "Save “Attention mask” as PNG", tmp_path).read_bytes().startswith(b"\x89PNG")
    assert "Packed-SS" in saved(page, "Save “Tokens against NFE” as SVG", tmp_path).read_text()

    offline = visit(saved(page, "Export HTML", tmp_path).as_uri(), offline=True, reduced_motion="reduce")
    expect(offline.locator(".verdict")).to_contain_text(HOSTILE)
    expect(offline.locator(".js-plotly-plot")).to_have_count(5)
    expect(offline.locator(".lane .grid-labels")).to_have_count(3)


def test_split_characters_and_a_long_prompt_stay_legible(visit, nemotron, tmp_path):
    trace = decoding.collect(decoding.race(nemotron, "sun " * 500, ["quadratic"], 31, 5))
    for token, piece in zip(
        [t for s in trace["lanes"][0]["steps"] for t in s["emitted"]],
        [[0xE8], [0xAA], [0x9E], "!", [0xF0]],
        strict=True,
    ):
        token["id"] = 1000 + token["position"]
        trace["vocabulary"][str(token["id"])] = piece
    (tmp_path / "race.html").write_text(race_page(trace))
    page = visit((tmp_path / "race.html").as_uri(), reduced_motion="reduce")
    expect(page.locator(".lane .text")).to_have_text("語!")
    expect(page.locator(".inspector .grid-scroll")).to_contain_text("‹F0›")
    press(page, "Go to the start")
    press(page, "Step forward one call")
    expect(page.locator(".inspector .annotation-text", has_text="prompt: 20")).to_be_visible()
    assert len(page.evaluate(HEATMAP)) == 6 + 32


def test_switching_to_the_any_order_model_offers_its_options_and_shows_holes(visit, server):
    page = visit()
    page.get_by_role("button", name="Settings").click()
    expect(page.get_by_label("Confidence")).to_be_hidden()
    page.get_by_label("Model", exact=True).click()
    page.get_by_role("option", name="classroom-anyorder").click()
    page.get_by_label("Confidence").check()
    page.get_by_label("Native", exact=True).check()
    page.get_by_label("Model", exact=True).focus()
    page.keyboard.press("Tab")  # passing through the list must not reset the order
    press(page, "New problem")
    expect(page.get_by_label("Prompt", exact=True)).not_to_have_value(PROBLEM)
    crowd_out_every_tab(server)
    run_race(page, PROBLEM)
    expect(page.locator(".verdict")).to_contain_text("Confidence order changes the output")
    assert "bonus" not in page.locator("#race-tab-view .race").inner_text()
    page.get_by_label("Race by").select_option("calls")
    press(page, "Go to the start")
    holes = 0
    for _ in range(14):
        press(page, "Step forward one call")
        holes += page.locator(".text .hole").count()
    assert holes
    expect(page.locator(".inspector .grid-labels")).to_contain_text("verify rank")
    expect(page.locator(".inspector .annotation-text", has_text="M: verifier")).to_be_visible()

    page.get_by_label("Model", exact=True).click()
    page.get_by_role("option", name="classroom", exact=True).click()
    expect(page.get_by_role("checkbox", name="Native")).to_be_hidden()
    run_race(page, "Tom has 4 pens.")
    assert "Traceback" not in server.log.read_text()


def test_lecture_mode_and_a_phone_in_the_dark(visit):
    page = visit(viewport={"width": 390, "height": 800}, color_scheme="dark")
    expect(page.locator(".lane")).to_have_count(4)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    press(page, "Lecture")
    expect(page.locator(".inspector h2")).to_have_text("Packed-SS · Iteration 1 · call 2")
    expect(page.locator("body.presenting.dark .lane.packed .width")).to_have_text("W = 4")
    expect(page.locator(".race").first).to_have_css("font-size", "19px")
    expect(page.locator(".verdict")).to_be_hidden()
    controls = page.locator(".ps :is(button, input, select)")
    assert controls.evaluate_all("(all) => all.every((one) => one.ariaLabel || one.textContent)")
    page.get_by_label("Prompt", exact=True).fill(" ")
    press(page, "Race")
    expect(page.get_by_text("The prompt is empty")).to_be_visible()


def test_offline_the_page_says_so_and_a_full_queue_is_polite(browser, endless, tmp_path):
    settings = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "PACKED_SS_QUEUE_SIZE": "1"}
    with (
        serve("--models", f"smollm2-135m,classroom,{endless}", "--device", "cpu", **settings) as server,
        browser.new_context() as context,
    ):
        first, second, third = pages = [context.new_page() for _ in range(3)]
        for page, address in zip(pages, (link(**LONG_RACE), "", ""), strict=True):
            page.goto(server.url + address)
            expect(page.locator(".status.error")).to_contain_text("Could not download")
            expect(page.get_by_label("Prompt", exact=True)).to_have_value("zzz" if address else PROBLEM)
            press(page, "Go to the end")
        press(first, "Race")
        expect(first.locator(".badge.live")).to_be_visible()
        press(second, "Race")
        expect(second.locator(".block.queue-note")).to_contain_text("queue: 1/1")
        press(third, "Race")
        expect(third.locator(".status.error")).to_contain_text("the queue is full")
        first.close()  # which must stop its race, or the second would wait for minutes
        expect(second.locator(".race-title .badge")).to_contain_text("Your race")
        assert shown_trace(second)["model"]["name"] == "classroom"
