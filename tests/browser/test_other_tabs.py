from playwright.sync_api import expect

from tests.browser.conftest import press, saved, shown_trace
from tests.conftest import PROBLEM

FIGURES = [".main-svg", ".cell.bonus, .cell.correction", ".heatmap .main-svg", ".timeline .call", ".cell.rejected"]
FIGURES += [".main-svg", ".verdict", ".grid-labels", ".lane.branched.selected"]


def test_every_step_of_the_tour_has_a_live_figure(visit):
    page = visit("#lesson=1")
    for number, figure in enumerate(FIGURES, 1):
        expect(page.locator(".lesson")).to_contain_text(f"Step {number} of {len(FIGURES)}")
        expect(page.locator(".lesson-figure").locator(figure).first).to_be_visible()
        press(page, "Next" if number < len(FIGURES) else "Race your own prompt")
    expect(page.get_by_label("Prompt", exact=True)).to_be_visible()


def test_figure_2_by_hand_and_the_sampling_lesson(visit):
    page = visit("#lesson=5", reduced_motion="reduce")
    expect(page.locator(".lesson-figure .algorithm")).to_contain_text("A = 2")
    page.get_by_label("Draft token 2").select_option("on")
    expect(page.locator(".lesson-figure .algorithm")).to_contain_text("A = 4")
    for answers, reply in [("231", "✓ Right"), ("121", "✗ Not quite")]:
        for label, value in zip(("Accepted, h", "Advance, A", "Tokens in the next draft"), answers, strict=True):
            page.get_by_label(label, exact=True).select_option(value)
        press(page, "Check")
        expect(page.get_by_text(reply)).to_be_visible()
    press(page, "Next")
    press(page, "Draw 2,000")
    expect(page.locator(".lesson-figure .narration")).to_contain_text("Draw 2000")


def test_the_lab_draws_real_masks_and_measures_the_loaded_model(visit):
    page = visit()
    page.get_by_role("tab", name="Lab").click()
    page.get_by_label("Layout").select_option("aligned")
    page.get_by_label("Width W").fill("8")
    expect(page.locator(".mask-panels figcaption span")).to_contain_text(["9 rows", "16 rows", "81 rows", "25 rows"])
    page.locator(".mask-panels .plot-area").last.press("ArrowDown")
    expect(page.locator(".mask-panels .reads").last).to_contain_text(
        "(N: new token) reads the 20 earlier tokens and itself"
    )
    press(page, "Preset: measure this machine")
    expect(page.get_by_text("Measured just now: classroom on CPU")).to_be_visible()
    press(page, "Measure my prompt")
    expect(page.locator("#lab-tab-view .badge")).to_have_text("Measured just now")
    press(page, "Replay the race at this cost")
    expect(page.locator(".banner")).to_contain_text("this machine")


def test_a_benchmark_of_an_uploaded_file_is_saved_reopened_and_replayed(visit, tmp_path):
    other = PROBLEM.replace("9", "7")
    (tmp_path / "mine.csv").write_text(f"My list\r\nid;Question\r\n1;{PROBLEM}\r\n2;{other}\r\n", encoding="utf-16")
    page = visit()
    page.get_by_role("tab", name="Benchmark").click()
    expect(page.get_by_role("heading", name="The paper's results")).to_be_visible()
    page.locator("#bench-controls input[type=file]").set_input_files(tmp_path / "mine.csv")
    expect(page.get_by_label("Prompts", exact=True)).to_have_value("My own file of prompts")
    press(page, "Run benchmark")
    expect(page.get_by_text("Measured: classroom on 2 prompts")).to_be_visible()
    report, responses = (saved(page, f"Save {name}", tmp_path) for name in ("report.html", "responses.jsonl"))
    expect(visit(report.as_uri(), offline=True).locator(".js-plotly-plot")).to_have_count(7)

    page.reload()
    page.get_by_role("tab", name="Benchmark").click()
    page.get_by_label("Open saved results").set_input_files(responses)
    page.locator("#benchmark-tab-view").get_by_label("Prompt", exact=True).select_option("1")
    press(page, "Replay as a race")
    expect(page.locator(".race-title .badge")).to_contain_text("Your race")
    assert shown_trace(page)["prompt"] == other
