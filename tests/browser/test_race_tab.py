"""Racing, and watching a race."""

import json
import random
import re
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect

import decoding
from app.exports.standalone import race_page
from app.page.site import REMEMBERED_TABS
from decoding.traces.reader import parse_trace
from scripts.serving import serve
from tests.browser.conftest import (
    badge,
    choose,
    go_to_the_end,
    go_to_the_start,
    link,
    press,
    prompt_box,
    run_race,
    set_clock,
    shown_trace,
)
from tests.conftest import PROBLEM
from tests.traces.test_shared_rules import mask_of

HEATMAP = "dialog.detail .heatmap .mask"
LONG_RACE = {"model": "endless", "prompt": "zzz", "temperature": 50, "max_new_tokens": 2048, "width": 32}
# Steps through a lane's calls, and reads what each view then says.
READ_EVERY_CALL = """(key) => {
  const { player } = document.querySelector("#race-view .ps").view;
  const lane = player.lanes.find(({ lane }) => lane.key === key);
  const last = (selector) => [...document.querySelectorAll(`.band[data-lane="${key}"] ${selector}`)].at(-1);
  return lane.calls.map((_, call) => {
    player.seekCall(lane, call + 1);
    return {
      track: document.querySelector(`.track-row[data-lane="${key}"] .score`).textContent,
      call: last(".call-name")?.textContent,
      rows: Number(last(".mask")?.dataset.rows),
      accepted: [...(last(".row-draft")?.querySelectorAll(".cell.draft") ?? [])].reduce(
        (total, { dataset }) => total + Number(dataset.folded ?? 1), 0),
    };
  });
}"""

READ_THE_VIEWS = """() => {
  const find = (selector) => document.querySelector(`#race-view ${selector}`);
  const status = [...document.querySelectorAll("#race-view .status")].map((line) => line.textContent).join();
  return { status, button: find("button.go").textContent, live: Boolean(find(".badge.live")) };
}"""
OPEN_A_CALL = 'document.querySelector(".mask-panel")?.dispatchEvent(new Event("click", { bubbles: true }))'


def numbers(text):
    return [int(number) for number in re.findall(r"\d+", text)]


def crowd_out_every_tab(server):
    """Make Gradio forget the open tabs' components, as a crowd of visitors would."""
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        parts = client.get("config").json()["components"]
        view = next(part["id"] for part in parts if part["props"].get("elem_id") == "race-view")
        for number in range(REMEMBERED_TABS + 1):
            ask = {"session_hash": f"crowd{number}", "component_id": view, "fn_name": "model_status", "data": {}}
            client.post("gradio_api/component_server", json=ask).raise_for_status()


def test_the_winner_the_places_and_the_claims_follow_the_clock(visit):
    page = visit("#recording=regime")
    expect(badge(page)).to_contain_text("the paper's A100")
    expect(page.locator(".claims li[data-held=true]")).to_have_count(4)
    for name, clock in {"The paper's A100": 2, "Measured": 1, "Model calls": 0}.items():
        set_clock(page, name)
        expect(page.locator(".headline")).to_have_text(page.locator(".outcome .winner").nth(clock).text_content())
        for row in page.locator(".track-row").all():
            first = row.locator(".place").inner_text() == "1st"
            named = row.locator("b").first.inner_text() in re.split(" wins| tie", page.inner_text(".headline"))[0]
            assert first == named


def test_track_picture_masks_and_verdict_agree_on_every_call(visit):
    lanes = ["ar", "linear", "quadratic", "packed", "tree", "mine"]
    page = visit(link(model="classroom", width=4, schedules=lanes, max_new_tokens=40))
    run_race(page, PROBLEM)
    trace = shown_trace(page)
    expect(page.locator(".answer .text")).to_have_count(1)
    expect(page.locator(".answer .text")).to_contain_text(trace["lanes"][0]["text"])
    expect(page.locator(".verdict")).to_contain_text("outputs are identical")
    for lane in trace["lanes"][1:]:
        expect(page.locator(".outcome:first-child tr", has_text=lane["label"])).to_contain_text(f"{lane['nfe']} calls")
        shown, tokens, calls = iter(page.evaluate(READ_EVERY_CALL, lane["key"])), 0, 0
        for step in lane["steps"]:
            for done, call in enumerate(step["calls"], 1):
                seen, complete, calls = next(shown), done == len(step["calls"]), calls + 1
                tokens += len(step["emitted"]) * complete
                assert numbers(seen["track"]) == [tokens, calls]
                assert seen["call"] == f"call {calls}"
                assert seen["rows"] == call["rows"]
                if complete:
                    assert seen["accepted"] == sum(token["origin"] == "draft" for token in step["emitted"])
        assert tokens == len(lane["tokens"])


def test_pointing_clicking_and_keys(visit):
    page = visit("#recording=small")
    expect(page.locator(".about .prompt")).to_contain_text("shells")
    page.locator(".answer .text > span").nth(40).click()
    for band in page.locator(".band").all():
        expect(band.locator(".cell[data-position='40']:is(.draft, .correction, .bonus)")).to_have_count(1)
    band = page.locator(".band[data-lane=packed]")
    band.locator(".cell.kept[data-position]").first.hover()
    expect(page.locator(".ps-tip")).to_contain_text(re.compile(r"reads the verified text and 5 masks\.\sCall \d+ "))
    expect(band.locator(".lit-row")).to_have_count(1)
    expect(page.locator(".answer [data-lit-token]")).to_have_count(1)

    page.mouse.move(0, 0)
    page.locator(".staircase").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator(".band[data-lane=linear] .lit-row")).to_have_count(1)
    expect(page.locator(".ps-tip")).to_contain_text("guessed it")
    page.keyboard.press("Enter")
    expect(page.locator("dialog.detail h2")).to_contain_text("Linear-SS")
    page.keyboard.press("Escape")

    mask = band.locator(".mask-panel")
    mask.hover(position={"x": 100, "y": 45})
    expect(band.locator(".lit-row")).to_have_count(1)
    expect(band.locator(".row-verifier [data-lit-row]")).to_have_count(1)
    number = int(mask.get_attribute("data-call"))
    mask.click()
    call = shown_trace(page)["lanes"][3]["steps"][number - 1]["calls"][0]
    expect(page.locator(HEATMAP)).to_have_attribute("data-rows", str(call["rows"]))
    drawn = {
        (int(row), column): run.get_attribute("class")
        for run in page.locator(f"{HEATMAP} .run").all()
        for start, row, end in re.findall(r"M(\d+) (\d+)H(\d+)", run.get_attribute("d"))
        for column in range(int(start), int(end))
    }
    roles = [segment["role"] for segment in call["segments"] for _ in segment["tokens"]]
    shades = [f"run {role if role in ('padding', 'proposal') else 'verifier'}" for role in roles]
    reads = ((row, column) for row, line in enumerate(mask_of(call)) for column, may in enumerate(line) if may == "1")
    assert drawn == {(row, column): shades[row] for row, column in reads}
    earlier = page.locator("dialog.detail .heatmap rect.earlier").bounding_box()  # which every row reads
    assert earlier["width"] > 0
    assert earlier["height"] == pytest.approx(page.locator(f"{HEATMAP} .unread").bounding_box()["height"], abs=1)
    page.keyboard.press("Escape")
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("ArrowRight")
    expect(band.locator(".call-name").last).to_have_text(f"call {number + 1}")
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()


def test_a_reload_keeps_the_prompt_the_settings_the_thread_and_the_races_until_they_are_cleared(visit):
    page = visit(link(model="endless", max_new_tokens=4))
    run_race(page, "sun")
    press(page, "Follow up")
    prompt_box(page).fill("half a quest")
    page.reload()
    expect(page.locator(".about .prompt")).to_contain_text("endless, asked “sun”")
    expect(prompt_box(page)).to_have_value("half a quest")
    expect(page.locator(".thread .turn")).to_have_count(2)
    press(page, "Settings")
    expect(page.get_by_label("New tokens")).to_have_value("4")
    press(page, "Clear them")
    expect(badge(page)).to_contain_text("Recording")
    page.reload()
    expect(badge(page)).to_contain_text("Recording")
    expect(prompt_box(page)).to_have_value(PROBLEM)


def test_a_browser_that_refuses_storage_still_races(visit, server):
    page = visit("about:blank")
    page.add_init_script("""
        Storage.prototype.setItem = IDBFactory.prototype.open = () => { throw new DOMException("", "SecurityError"); };
    """)
    page.goto(server.url + link(max_new_tokens=8))
    run_race(page, PROBLEM)
    expect(page.locator(".status:visible")).to_contain_text("would not store the race")


def test_stop_then_race_shows_no_old_frame_and_a_zoom_holds(visit):
    page = visit(link(**LONG_RACE))
    expect(prompt_box(page)).to_have_value("zzz")
    press(page, "Race")
    expect(page.locator(".badge.live")).to_be_visible()
    chart = "document.querySelector('.readings .plot-area')"
    page.get_by_role("button", name="Zoom").first.click()
    page.wait_for_function(f"{chart}.data?.[0].x.length > 1")
    page.locator(".readings").scroll_into_view_if_needed()
    box = page.locator(".readings .nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + 30, box["y"] + 10)
    page.mouse.down()
    page.mouse.move(box["x"] + 60, box["y"] + 30)
    page.wait_for_timeout(1000)  # long enough for a redraw to fall due in mid-drag
    page.mouse.move(box["x"] + 120, box["y"] + 60, steps=3)
    page.mouse.up()
    page.wait_for_function(f"{chart}.layout.xaxis.autorange === false")
    zoom = page.evaluate(f"{chart}.layout.xaxis.range")
    assert zoom[0] > 0  # an axis that nobody has zoomed starts at 0
    expect(page.locator(".badge.live")).to_be_visible()
    points = page.evaluate(f"{chart}.data[0].x.length")
    page.wait_for_function(f"{chart}.data[0].x.length > {points}")
    assert page.evaluate(f"{chart}.layout.xaxis.range") == zoom
    press(page, "Stop")
    expect(badge(page)).to_contain_text("Stopped")
    page.wait_for_timeout(1000)  # The connection's end follows the stop, and must not be called a failure.
    expect(page.locator(".status:visible")).to_have_text("Stopped.", use_inner_text=True)
    go_to_the_start(page)
    page.wait_for_function(f"{chart}.data[0].x.length <= 1")
    assert page.evaluate(f"{chart}.layout.xaxis.range") == zoom
    parse_trace(json.dumps(shown_trace(page)).encode())

    page.evaluate("(hash) => (location.hash = hash)", link(model="classroom"))
    expect(prompt_box(page)).to_have_value(PROBLEM)
    run_race(page, PROBLEM)
    assert all(lane["text"].endswith("answer is 11.") for lane in shown_trace(page)["lanes"])


def test_a_system_prompt_a_follow_up_and_raw_text(visit):
    page = visit(link(model="endless", max_new_tokens=4, schedules=["ar", "packed"]))
    press(page, "Settings")
    page.get_by_label("System prompt").fill("Be brief")
    press(page, "Settings")
    run_race(page, "sun")
    answer = shown_trace(page)["lanes"][1]["text"]
    press(page, "Follow up")
    run_race(page, "ice")
    assert [turn["content"] for turn in shown_trace(page)["messages"]] == ["Be brief", "sun", answer, "ice"]
    expect(page.locator(".thread .turn span")).to_have_count(5)
    thread = page.locator(".thread .turn span").all_text_contents()
    run_race(page, "moon")
    assert [turn["content"] for turn in shown_trace(page)["messages"]] == [*thread, "moon"]
    press(page, "Remove exchange 1")
    expect(page.locator(".thread .turn[data-role=user] span")).to_have_text(["ice", "moon"])
    choose(page, "View", "Model input")
    expect(page.locator("dialog[open]")).to_contain_text(shown_trace(page)["model_input"])
    page.keyboard.press("Escape")
    press(page, "Settings")
    page.get_by_label("Raw text").check()
    press(page, "Settings")
    run_race(page, "once upon")
    assert shown_trace(page)["model_input"].endswith("once upon")


def test_split_characters_and_a_long_prompt_stay_legible(visit, nemotron, tmp_path):
    trace = decoding.collect(decoding.race(nemotron, "sun " * 500, ["quadratic"], 31, 5))
    emitted = [token for step in trace["lanes"][0]["steps"] for token in step["emitted"]]
    for token, piece in zip(emitted, [[0xE8], [0xAA], [0x9E], "!", [0xF0]], strict=True):
        token["id"] = 1000 + token["position"]
        trace["vocabulary"][str(token["id"])] = piece
    (tmp_path / "race.html").write_text(race_page(trace))
    page = visit((tmp_path / "race.html").as_uri())
    expect(page.locator(".answer .text")).to_contain_text("語!")
    page.locator(".answer .text > span").nth(3).click()
    expect(page.locator(".staircase")).to_contain_text("‹F0›")
    go_to_the_start(page)
    press(page, "Step forward one call")
    page.locator(".mask-panel").click()
    expect(page.locator(f"{HEATMAP} .unread")).to_have_attribute("height", str(6 + 32))


def test_switching_to_the_any_order_model_offers_its_options_and_shows_holes(visit, server):
    page = visit()
    model = page.get_by_label("Model", exact=True)
    press(page, "Settings")
    model.select_option("classroom-anyorder")
    page.get_by_label("order of confidence").check()
    page.get_by_label("Native", exact=True).check()
    choose(page, "Examples", "New problem")
    expect(prompt_box(page)).not_to_have_value(PROBLEM)
    crowd_out_every_tab(server)
    run_race(page, PROBLEM)
    expect(page.locator(".verdict")).to_contain_text("Confidence order changes the output")
    assert "bonus" not in page.locator("#race-view .race").inner_text()
    set_clock(page, "Model calls")
    go_to_the_start(page)
    holes = 0
    for _ in range(14):
        press(page, "Step forward one call")
        holes += page.locator(".text .hole").count()
    assert holes
    expect(page.locator(".band[data-lane=packed] .strips")).to_contain_text("check order")
    press(page, "Settings")
    model.select_option("classroom")
    run_race(page, "Tom has 4 pens.")
    assert "Traceback" not in server.log.read_text()


def test_a_short_random_walk(visit):
    page = visit(link(model="endless", prompt="zzz", schedules=["ar", "linear", "tree"], max_new_tokens=24))
    expect(badge(page)).to_contain_text("Recording")
    go, dice = page.locator("#race-view button.go"), random.Random(3)
    actions = [
        go.click,
        go.dblclick,
        lambda: press(page, "Step forward one call"),
        lambda: press(page, "Step back one call"),
        lambda: go_to_the_end(page),
        lambda: page.locator("#race-view .transport input[type=range]").click(position={"x": 40, "y": 5}),
        lambda: page.locator(".track-row button").last.click(),
        lambda: (go_to_the_end(page), page.evaluate(OPEN_A_CALL), page.keyboard.press("Escape")),
        lambda: page.locator("#race-view").get_by_text("Follow up").dispatch_event("click"),
        lambda: choose(page, "Examples", "Short drafts"),
        lambda: (choose(page, "View", "Lecture"), page.evaluate("history.back()"), expect(go).to_be_visible()),
    ]
    for action in dice.sample(actions * 2, 2 * len(actions)):
        action()
        seen = page.evaluate(READ_THE_VIEWS)
        assert not (seen["button"] == "Stop" and "Stopped" in seen["status"]), seen
        assert not (seen["button"] == "Race" and seen["live"]), seen


def test_offline_the_page_says_so_and_a_full_queue_is_polite(browser, endless, tmp_path):
    settings = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "PACKED_SS_QUEUE_SIZE": "1"}
    settings["PACKED_SS_OPEN_ROOM"] = "1"
    with (
        serve("--models", f"smollm2-135m,classroom,{endless}", "--device", "cpu", **settings) as server,
        ExitStack() as visitors,
    ):
        pages = [visitors.enter_context(browser.new_page(reduced_motion="reduce")) for _ in range(3)]
        first, second, third = pages
        for page, address in zip(pages, (link(**LONG_RACE), "", ""), strict=True):
            page.goto(server.url + address)
            expect(page.get_by_text("Could not download")).to_be_visible()
            expect(prompt_box(page)).to_have_value("zzz" if address else PROBLEM)
        press(first, "Race")
        expect(first.locator(".badge.live")).to_be_visible()
        first.get_by_role("tab", name="Learn").click()  # where it need not draw
        prompt_box(second).fill("Tom has 4 pens.")
        press(second, "Race")
        expect(second.get_by_text("You are next in the queue: about")).to_be_visible()
        press(second, "Watch the room's race")
        expect(second.locator(".about .prompt")).to_contain_text("zzz")
        expect(second.get_by_text("This room is open")).to_be_visible()
        expect(second.get_by_role("button", name="Stop", exact=True)).to_be_visible()  # it keeps its place
        press(third, "Race")
        expect(third.get_by_text("The queue is full")).to_be_visible()
        prompt_box(third).fill("Tom has 4 pens.")
        press(third, "Race")
        first.close()  # which must stop its race, or the second would wait for minutes
        expect(badge(second)).to_contain_text("Your race")
        expect(badge(third)).to_contain_text("Your race, shared")
        assert shown_trace(second)["model"]["name"] == "classroom"
        assert shown_trace(second) == shown_trace(third)
