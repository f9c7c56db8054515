"""The tour, Lecture mode, the Lab and the Benchmark tab."""

import json

from playwright.sync_api import expect

from tests.browser.conftest import badge, choose, link, press, run_race, saved, shown_trace
from tests.conftest import DATA, HOSTILE, PROBLEM

DOUBLE_TAP_MS = 550  # a button ignores a second tap that comes sooner
FIGURES = {
    "tokens": ".sentence", "rows": ".main-svg", "check": ".cell.correction", "self": ".heatmap .run",
    "linear": ".arrow", "quadratic": ".heatmap .run", "packed": ".heatmap .run", "quiz": ".cell.open",
    "wins": ".track-row", "exact": ".main-svg", "training": "td.wrong", "methods": "dd", "paying": ".main-svg",
    "any-order": ".hole", "tree": ".cell.draft",
}  # fmt: skip


def walk_the_tour(page):
    for number, (name, figure) in enumerate(FIGURES.items(), 1):
        expect(page.locator(".lesson")).to_contain_text(f"Step {number} of {len(FIGURES)}")
        assert page.url.endswith(f"#lesson={name}")
        expect(page.locator(".lesson-figure").locator(figure).first).to_be_visible()
        page.locator(".lesson .primary").press("Enter")
    expect(badge(page)).to_be_visible()


def test_every_step_of_the_tour_has_an_address_and_opens_on_its_point(visit):
    walk_the_tour(visit("#lesson=tokens"))
    expect(visit("#lesson=branched").locator(".lesson h2")).to_contain_text("Packed-Tree")


def test_an_old_link_the_iteration_by_hand_and_the_quiz_by_touch(visit):
    page = visit("#lesson=5", has_touch=True)
    page.evaluate("sessionStorage.setItem('packed-ss quiz answers', JSON.stringify({ seed: 1, marks: [] }))")
    figure = page.locator(".lesson-figure")
    expect(figure).to_contain_text("Accepts 1 of 3")
    page.get_by_label("Draft token 2").select_option("on")
    expect(figure).to_contain_text("Accepts 3 of 3")
    page.get_by_role("button", name="Next", exact=True).tap()

    right = 0
    for asked in (1, 2):
        expect(figure.locator(".cell.open").first).to_be_visible()
        figure.locator(".cell[data-option='2'], .options [data-option='2']").first.tap()
        is_right = figure.locator(".options .correct").get_attribute("data-option") == "2"
        right += is_right
        expect(figure.get_by_role("status")).to_contain_text(
            "Right. A guess passes" if is_right else "Not quite: it is"
        )
        expect(figure.locator(".badge")).to_have_text(f"Score: {right} of {asked}")
        page.wait_for_timeout(DOUBLE_TAP_MS)
        page.get_by_role("button", name="Another").tap()
    page.reload()
    expect(figure.locator(".badge")).to_have_text(f"Score: {right} of 2")
    expect(figure.locator(".question")).to_have_attribute("data-kind", "firstCarried")


def test_the_sampling_lesson_keeps_its_draws(visit):
    page = visit("#lesson=exact")
    expect(page.locator(".lesson-figure .narration")).to_contain_text("is drawn in its place")
    press(page, "Start again")
    press(page, "Draw 500 more")
    press(page, "Draw one more")
    expect(page.locator(".lesson-figure .narration")).to_contain_text("Draw 501")


def test_a_lecture_fits_a_projector_and_needs_only_the_keyboard(visit):
    page = visit(viewport={"width": 1280, "height": 720})
    expect(badge(page)).to_contain_text("Recording")
    choose(page, "View", "Lecture")

    def every_scene_fits():
        for scene, shown in enumerate([".band", ".band[data-lane=quadratic]", ".track-row", ".masks-scene .mask"], 1):
            page.keyboard.press(str(scene))
            expect(page.locator(f"#race-view {shown}").first).to_be_visible()
            lowest = page.evaluate("document.querySelector('#race-view .ps').getBoundingClientRect().bottom")
            assert lowest <= 720, f"scene {scene}"

    every_scene_fits()
    page.keyboard.press("q")
    page.keyboard.type("Why is the sky blue?\n")
    expect(page.locator("#race-view .about .prompt")).to_contain_text("endless, asked “Why is the sky blue?”")
    expect(badge(page)).to_contain_text("Your race")
    page.keyboard.press("End")
    every_scene_fits()
    page.keyboard.press("Escape")
    expect(page.locator("body.lecturing")).to_have_count(0)


def test_the_lab_draws_real_masks_and_measures_the_loaded_model(visit):
    page = visit()
    page.get_by_role("tab", name="Lab").click()
    lab = page.locator("#lab-view")
    lab.get_by_label("Layout").select_option("aligned")
    lab.get_by_label("Width W").fill("8")
    expect(lab.locator(".mask-panels figcaption")).to_contain_text(["9 rows", "16 rows", "81 rows", "25 rows"])
    lab.locator("figure", has_text="Packed-SS · 25 rows").locator(".drawing").press("ArrowDown")
    expect(lab).to_contain_text("reads the 20 earlier tokens and itself")
    lab.get_by_label("Packed-Tree", exact=True).check()
    expect(lab).to_contain_text("Packed-Tree does not run on models of this layout")
    lab.get_by_label("Add Packed-Tree").check()
    expect(lab.locator("figure", has_text="against W").locator(".legendtext", has_text="Packed-Tree")).to_be_visible()
    press(page, "Preset: measure this machine")
    expect(lab.get_by_text("Measured just now: classroom on CPU")).to_be_visible()
    press(page, "Measure my prompt")
    expect(lab.locator(".badge")).to_have_text("Measured just now")
    press(page, "Replay the race at this cost")
    expect(badge(page)).to_contain_text(f"τ = {lab.locator('output').nth(4).text_content()}")


def test_the_lab_projects_a_race_on_files_that_a_user_brings(visit):
    page = visit(link(max_new_tokens=32))
    run_race(page, PROBLEM)
    page.get_by_role("tab", name="Lab").click()
    card = page.locator("#lab-view .card").first
    expect(card).to_contain_text("as often as they were on classroom")
    expect(card.locator(".reads").first).to_contain_text("Packed-SS: stops paying at")
    card.get_by_label("Hardware").select_option("t4")
    expect(card.locator(".narration")).to_contain_text("does not fit")
    shared = json.loads((DATA / "shared-costs.json").read_text())
    machine = shared["machine"] | {"name": HOSTILE, "accuracy": "It missed by 4%."}
    files = [
        ({"format": 1, "machine": machine | {"flops": 0}}, "damaged at machine.flops"),
        ({"format": 1, "machine": machine}, "It missed by 4%."),
        (shared["sizes"][0]["config"], "mine.json (8.0B)"),
    ]
    for content, said in files:
        file = {"name": "mine.json", "mimeType": "application/json", "buffer": json.dumps(content).encode("utf-8-sig")}
        card.locator("input[type=file]").set_input_files(file)
        expect(card).to_contain_text(said)
    press(page, "Watch the race on this setup")
    expect(badge(page)).to_contain_text("with mine.json (8.0B)")
    page.get_by_role("tab", name="Lab").click()
    card.get_by_label("Race", exact=True).select_option(label="Why is mine slower? My own engine's figures")
    card.get_by_label("Your log").fill(
        "draft acceptance = 0.88000 (  220 accepted /   250 generated), mean len =  3.20"
    )
    expect(card.get_by_label("Guesses a call")).to_have_value("2.5")
    expect(card.locator(".narration")).to_contain_text("a call wins 3.20 tokens")
    card.get_by_label("Your log").fill("Drafted: 609 tokens, Per-position acceptance rate: 0.601, 0.286, Avg Draft")
    card.get_by_label("Cost of a guess").fill("0.7")
    expect(card.locator(".narration")).to_contain_text("The main cause is the draft's cost")
    card.get_by_label("Acceptance").fill("0.2, 0.3")
    expect(card.locator(".status.error")).to_contain_text("cannot rise")
    expect(card.locator(".narration")).to_be_hidden()


def test_a_benchmark_of_an_uploaded_file_is_saved_reopened_and_replayed(visit, tmp_path):
    other = PROBLEM.replace("9", "7")
    (tmp_path / "mine.csv").write_text(f"My list\r\nid;Body\r\n1;{PROBLEM}\r\n2;{other}\r\n", encoding="utf-16")
    page = visit(link(schedules=["ar", "packed:2", "packed:4"]))
    page.get_by_role("tab", name="Benchmark").click()
    tab = page.locator("#benchmark-view")
    expect(page.get_by_role("heading", name="The paper's results")).to_be_visible()
    tab.get_by_label("A file of prompts", exact=True).set_input_files(tmp_path / "mine.csv")
    expect(tab.locator(".status.error")).to_contain_text("Choose a Column below")
    press(page, "Run benchmark")
    expect(tab).to_contain_text("No file of prompts has been read")
    page.wait_for_timeout(DOUBLE_TAP_MS)
    tab.get_by_label("How many").fill("3")
    tab.get_by_label("Column").select_option("Body")
    expect(tab).to_contain_text("Read 2 prompts in mine.csv (utf-16), from 'Body'")
    expect(tab.get_by_label("How many")).to_have_value("3")
    press(page, "Run benchmark")
    expect(page.get_by_text("Measured: classroom on 2 prompts")).to_be_visible()
    expect(page.get_by_role("button", name="Run benchmark")).to_be_visible()

    page.on("dialog", lambda warning: warning.accept())
    page.reload()
    page.get_by_role("tab", name="Benchmark").click()
    expect(page.get_by_text("Measured: classroom on 2 prompts")).to_be_visible()
    report, results = (saved(page, f"Save {name}", tmp_path) for name in ("report.html", "results.json"))
    expect(visit(report.as_uri(), offline=True).locator(".js-plotly-plot").first).to_be_visible()

    page = visit()
    page.get_by_role("tab", name="Benchmark").click()
    tab = page.locator("#benchmark-view")
    tab.locator("input[type=file][multiple]").set_input_files(results)
    tab.get_by_label("Prompt", exact=True).select_option("1")
    press(page, "Replay as a race")
    expect(badge(page)).to_contain_text("Your race")
    assert shown_trace(page)["prompt"] == other
    assert [lane["width"] for lane in shown_trace(page)["lanes"]][1:] == [2, 4]


def test_a_lecture_keeps_a_saved_race_and_a_question_keeps_the_settings(visit):
    page = visit(link(model="endless", schedules=["ar", "tree"], max_new_tokens=7))
    expect(badge(page)).to_contain_text("Recording")
    page.get_by_label("Open a race").set_input_files(DATA / "format-1" / "race.json")
    expect(badge(page)).to_contain_text("Saved race")
    choose(page, "View", "Lecture")
    page.wait_for_timeout(500)  # time enough for a recording to replace it
    expect(badge(page)).to_contain_text("Saved race")
    page.keyboard.press("q")
    page.keyboard.type("zzz zzz zzz\n")
    expect(page.locator("#race-view .arena h2")).to_have_text("Two ways to write the same 7 tokens")
    expect(page.locator("#race-view p.legend")).to_contain_text("A guess marked ◆")
