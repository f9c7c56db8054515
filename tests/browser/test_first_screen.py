"""What a visitor sees first: on a laptop, a projector and a phone, at the usual widths and at the paper's."""

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import badge, choose, link, press, prompt_box, run_race, shown_trace
from tests.conftest import PROBLEM

# Whether each arrow of a lane leads from a guess to the same token in the next call's draft.
ARROWS = """(key) => [...document.querySelectorAll(`.band[data-lane="${key}"] .arrow`)].flatMap((arrow) => {
  const { left, right, top, bottom } = arrow.getBoundingClientRect();
  const ends = [top - 5, bottom + 5].map((y) =>
    document.elementsFromPoint((left + right) / 2, y).map((part) => part.closest(".cell")).find(Boolean));
  return ends.every(Boolean) ? [ends.map((cell) => cell.querySelector(".token").textContent)] : [];
})"""
# The visible text that is drawn smaller than so many pixels, whatever scales it.
SMALLER_THAN = """(least) => [...document.querySelectorAll("#race-view .ps *")].filter((element) => {
  const hasText = [...element.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
  if (!hasText || !element.checkVisibility()) return false;
  const { a = 1, b = 0 } = element.getScreenCTM?.() ?? {};
  return Number.parseFloat(getComputedStyle(element).fontSize) * Math.hypot(a, b) < least - 0.05;
}).map((element) => element.outerHTML.slice(0, 100))"""
SCROLLED = """[...document.querySelectorAll(".strips, .head")]
  .filter((part) => part.scrollWidth > part.clientWidth + 1).length"""
PHONE = {"width": 390, "height": 800}


def bottom(page, selector):
    return max(box["y"] + box["height"] for part in page.locator(selector).all() if (box := part.bounding_box()))


def show(visit, address="", **options):
    page = visit(address, **options)
    expect(page.locator(".band .cell").first).to_be_visible()
    return page


def test_it_has_three_labelled_masks_two_real_charts_and_few_controls(visit):
    page = show(visit)
    expect(badge(page)).to_have_text("Recording · measured time")
    expect(page.locator(".stairs > header b")).to_have_text(["Linear-SS", "Quadratic-SS", "Packed-SS"])
    assert page.locator("#race-view :is(.ask, .race-bar) :is(button, input, select, textarea):visible").count() <= 12
    for key in ("linear", "packed"):
        falls = page.evaluate(ARROWS, key)
        assert falls
        assert all(above == below for above, below in falls)
    for panel in page.locator(".band .mask-panel").all():
        square = panel.locator(".unread").bounding_box()
        assert min(square["width"], square["height"]) >= 150
        expect(panel).to_contain_text("Verifier")
    expect(page.locator(".band:has(.cross) header b")).to_have_text(["Packed-SS"])
    expect(page.locator(".band:has(.cross)")).to_contain_text("the proposal cannot read the draft")
    for chart in page.locator(".charts .plot").all():
        expect(chart.locator(".line-name")).to_have_text(["Plain", "Linear-SS", "Quadratic-SS", "Packed-SS"])
        box = chart.locator(".sketch").bounding_box()
        assert box["width"] >= 380
        assert box["height"] >= 180


@pytest.mark.parametrize("recording", ["opening", "regime"])
def test_it_fills_each_window_and_no_type_is_small_or_out_of_sight(visit, recording):
    page = show(visit, f"#recording={recording}")
    for width, height in ((1280, 720), (1440, 900), (1920, 1080)):
        page.set_viewport_size({"width": width, "height": height})
        page.wait_for_timeout(400)  # for the picture and the charts to be fitted again
        assert bottom(page, ".band") <= height
        assert bottom(page, ".stage") > 0.9 * height
        assert 0.88 * height < bottom(page, ".charts") <= height + 20  # a recording's own line takes some room
        assert page.evaluate(SMALLER_THAN, 11) == []
        assert page.evaluate(SCROLLED) == 0
    page.set_viewport_size({"width": 1280, "height": 720})
    choose(page, "View", "Lecture")
    page.keyboard.press("End")
    for scene in "1234":
        page.keyboard.press(scene)
        page.wait_for_timeout(200)
        assert page.evaluate(SMALLER_THAN, 16) == []
    page.keyboard.press("Home")
    expect(page.locator(".masks-scene").get_by_text("No call has ended yet")).to_have_count(3)


def test_the_papers_regime_is_one_click_away_unfolds_and_runs_live(visit):
    page = show(visit)
    press(page, "The paper's regime")
    packed = page.locator(".band[data-lane=packed]")
    expect(packed).to_contain_text("W = 31")
    assert (
        page.locator(".band[data-lane=quadratic] .fan").first.evaluate("fan => getComputedStyle(fan).fill")[:4]
        == "rgb("
    )
    packed.locator(".row-proposal [data-folded]").last.click()
    expect(packed.locator("[data-folded]")).to_have_count(0)
    assert packed.locator(".row-proposal .cell").count() >= 31
    press(page, "Fold again")
    expect(packed.locator("[data-folded]").first).to_be_visible()
    recorded = shown_trace(page)
    press(page, "Race this live")
    expect(badge(page)).to_have_text("Your race · time projected on the paper's A100")
    for old, new in zip(recorded["lanes"], shown_trace(page)["lanes"], strict=True):
        assert (new["width"], new["text"]) == (old["width"], old["text"])


def test_claims_wait_for_the_end_and_the_keys_work_on_a_fresh_page(visit):
    page = show(visit)
    slider = page.get_by_label("Playback position")
    page.keyboard.press("ArrowRight")
    expect(slider).to_have_value("2000")
    expect(page.locator(".claims")).to_be_visible()
    page.keyboard.press("Home")
    expect(page.locator(".claims")).to_be_hidden()
    expect(page.locator(".band .cell")).to_have_count(0)
    page.locator(".answer .text > span").nth(30).click()
    expect(page.locator(".picture > header")).to_contain_text("Comparing at token 31")
    expect(page.locator(".sketch .word")).to_have_count(2)
    assert 0 < int(slider.input_value()) < 2000


def test_space_after_enter_keeps_the_question_and_a_reload_keeps_the_race(visit):
    page = show(visit, "#recording=code&lane=ar&call=5")
    prompt_box(page).fill(PROBLEM)
    page.keyboard.press("Enter")
    expect(badge(page)).to_contain_text("Your race")
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    expect(prompt_box(page)).to_have_value(PROBLEM)
    page.reload()
    expect(badge(page)).to_contain_text("Your race")


def test_a_reload_in_mid_race_says_so(visit):
    page = show(visit, link(model="endless", prompt="zzz", temperature=50, max_new_tokens=2048))
    expect(prompt_box(page)).to_have_value("zzz")
    press(page, "Race")
    expect(page.locator(".badge.live")).to_be_visible()
    page.reload()
    expect(page.get_by_text("The page was reloaded in mid-race")).to_be_visible()


def test_back_and_a_reload_return_to_the_screen_that_was_left(visit):
    page = visit("#lesson=tree")
    page.locator(".lesson .primary").click()
    run_race(page, PROBLEM)
    page.get_by_role("tab", name="Lab").click()
    lab = page.locator("#lab-view")
    press(page, "Watch the race on this setup")
    expect(lab).to_be_hidden()
    page.go_back()
    lab.get_by_label("Race", exact=True).select_option(label="Why is mine slower? My own engine's figures")
    lab.get_by_label("Your log").fill("Per-position acceptance rate: 0.601, 0.286")
    page.reload()
    expect(lab.get_by_label("Your log")).to_have_value("Per-position acceptance rate: 0.601, 0.286")
    page.go_back()
    expect(badge(page)).to_be_visible()
    page.go_back()
    expect(page.get_by_text("Step 15 of 15")).to_be_visible()


def test_a_phone_shows_the_leader_and_packed_ss_at_once_and_no_picture_scrolls(visit):
    page = show(visit, viewport=PHONE)
    above_the_buttons = page.locator(".playback").bounding_box()["y"]
    assert bottom(page, ".headline, .band[data-lane=packed] .strips") < above_the_buttons
    assert page.evaluate(SMALLER_THAN, 11) == []
    for address in (
        "recording=regime",
        "lesson=check",
        "lesson=packed",
        "lesson=quiz",
        "lesson=any-order",
        "lesson=tree",
    ):
        page.evaluate(f"location.hash = '{address}'")
        page.wait_for_timeout(300)
        expect(page.locator(":is(.band, .question):visible .cell").first).to_be_visible()
        assert page.evaluate(SCROLLED) == 0
