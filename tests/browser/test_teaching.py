"""A lecturer and a student on the static site: the ready lecture, an assignment, its marking and its sheets."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import badge, choose, press, saved
from tests.browser.test_anywhere import AXE, SERIOUS
from tests.browser.test_first_screen import SMALLER_THAN
from tests.browser.test_site import site  # noqa: F401 (a fixture)
from tests.conftest import HOSTILE

PROJECTOR, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 800}
SLIDES = [
    ".sentence", ".main-svg", ".band[data-lane=linear] .cell", ".band[data-lane=quadratic] .cell",
    ".band[data-lane=packed] .arrow", ".masks-scene .cross", ".sketch", ".question .letter",
    ".question .unread", ".main-svg",
]  # fmt: skip
OVERFLOW = """() => [document.documentElement, document.querySelector(".slide-figure")]
  .map((box) => Math.max(box.scrollHeight - box.clientHeight, box.scrollWidth - box.clientWidth))"""
CODES_OF_A_CLASS = """async ([assignment, key]) => {
  const { codeOf } = await import("./js/questions/codes.js");
  const choices = (student) => key.map((right, place) => (place === 2 && student % 2 ? (right + 1) % 4 : right));
  const code = (student) => codeOf({ assignment, name: `S${student}`, choices: choices(student) });
  return Array.from({ length: 119 }, (_, student) => code(student));
}"""


@pytest.fixture
def url(site):  # noqa: F811
    return site[1]


def give_the_lecture(page):
    for number, figure in enumerate(SLIDES, 1):
        expect(page.locator(".slide-bar")).to_contain_text(f"{number} of {len(SLIDES)}")
        expect(page.locator(".slide").locator(figure).first).to_be_visible()
        if ".question" in figure:
            expect(page.locator(".slide .correct")).to_have_count(0)
            page.keyboard.press("PageDown")
            expect(page.locator(".slide .options .correct")).to_have_count(1)
        else:
            before = page.locator(".slide-figure").inner_text()
            page.keyboard.press("ArrowRight")
            page.wait_for_function("(text) => document.querySelector('.slide-figure').innerText !== text", arg=before)
        assert max(page.evaluate(OVERFLOW)) <= 1, number
        assert page.evaluate(SMALLER_THAN.replace("#race-view", "#learn-view"), 16) == [], number
        page.keyboard.press("PageDown")


def test_the_ready_lecture_runs_by_keyboard_and_fits_a_projector(visit, url):
    page = visit(f"{url}#teach", only=url, viewport=PROJECTOR)
    page.get_by_role("button", name="Start the lecture").press("Enter")
    give_the_lecture(page)
    page.keyboard.press("Escape")
    expect(page.locator("body.lecturing")).to_have_count(0)
    expect(page.get_by_role("button", name="Make an assignment")).to_be_visible()


def test_the_app_has_the_same_lecture_and_back_leaves_it(visit):
    page = visit(viewport=PROJECTOR)
    choose(page, "View", "The 20-minute lesson")
    give_the_lecture(page)
    page.go_back()
    expect(badge(page)).to_be_visible()
    expect(page.locator("body.lecturing")).to_have_count(0)


def test_homework_goes_out_to_a_phone_and_comes_back_marked(visit, url, tmp_path):
    lecturer = visit(f"{url}#lesson=tokens", only=url)
    lecturer.evaluate("() => { crypto.getRandomValues = (bytes) => bytes.fill(7); }")
    lecturer.get_by_role("link", name="For lecturers").click()
    lecturer.get_by_label("Title").fill(HOSTILE[:60])
    press(lecturer, "Make an assignment")
    link = lecturer.get_by_role("textbox", name="The students' link").input_value()
    assert re.search(r"teach=(\w+)", lecturer.url)[1] not in link
    letters = re.search(r": ([A-D]{10})</h1>", saved(lecturer, "Save key.html", tmp_path).read_text("utf-8"))[1]
    key = ["ABCD".index(letter) for letter in letters]

    student = visit(link, only=url, viewport=PHONE, has_touch=True)
    student.add_init_script(path=AXE)
    student.get_by_role("button", name="Start").tap()
    expect(student.get_by_text("Type your name")).to_be_visible()
    student.get_by_label("Your name or number").fill("=<b>Zoë</b>")
    student.get_by_role("button", name="Start").tap()
    for place, right in enumerate(key):
        expect(student.get_by_text(f"Question {place + 1} of 10")).to_be_visible()
        expect(student.get_by_role("button", name="Next")).to_be_disabled()
        expect(student.locator(".question-figure svg")).to_be_visible()
        choice = (right + 1) % 4 if place == 6 else right
        student.locator(f".question [data-option='{choice}']").first.tap()  # on the picture, where it has letters
        if place == 2:
            student.reload()
            expect(student.locator(".options .chosen")).to_have_attribute("data-option", str(choice))
            assert student.evaluate(SERIOUS) == []
        assert student.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        expect(student.locator(".question :is(.correct, .cell:not(.open, .verified), .run)")).to_have_count(0)
        student.get_by_role("button", name="Next").tap()
    code = student.locator(".hand-in").inner_text()

    codes = lecturer.evaluate(CODES_OF_A_CLASS, [re.search(r"assignment=(\w+)", link)[1], key])
    form = "Timestamp\tCode\r\n" + "".join(f"today\t{each}\r\n" for each in [*codes, code, codes[0], code[:-2]])
    file = {"name": "form.csv", "mimeType": "text/csv", "buffer": form.encode("utf-16")}
    lecturer.get_by_label("A file of codes").set_input_files(file)
    lecturer.reload()
    results = lecturer.locator(".class-results")
    expect(results).to_contain_text("120 students counted")
    expect(results.locator(".not-counted li")).to_have_text([re.compile("S0.*counted once"), re.compile("damaged")])
    expect(results.locator(".mistake summary").first).to_contain_text("Question 3, Carrying a proposal: 59 of 120")
    expect(results.locator(".mistake .letter.chosen").first).to_have_attribute("data-option", str((key[2] + 1) % 4))
    rows = list(csv.DictReader(io.StringIO(saved(lecturer, "Save gradebook.csv", tmp_path).read_text("utf-8-sig"))))
    assert (len(rows), rows[0]["Student"], rows[0]["Score"], rows[0]["Masks"]) == (120, "'=<b>Zoë</b>", "9", "1")


def test_each_printed_version_has_a_line_for_the_name_and_is_marked_by_its_own_key(visit, url, tmp_path):
    page = visit(f"{url}#teach=7K2MX9QA&title=Week+3", only=url)
    page.get_by_label("Versions").fill("3")
    sheets = visit(saved(page, "Save sheets.html", tmp_path).as_uri(), offline=True)
    expect(sheets.locator(".sheet .name")).to_have_count(3)
    expect(sheets.locator(".questions li svg")).to_have_count(30)
    expect(sheets.locator(".cell:not(.open), .run")).to_have_count(0)
    keys = re.findall(r"(sheet \d): ([A-D]{10})", saved(page, "Save key.html", tmp_path).read_text("utf-8"))
    assert len({letters for _, letters in keys}) == 3
    page.get_by_label("The codes").fill(
        "\n".join(f"Student {n}, {sheet}: {key}" for n, (sheet, key) in enumerate(keys))
    )
    expect(page.locator(".class-results")).to_contain_text("3 students counted, with 10.0 of 10")


def test_a_site_for_students_has_no_way_to_a_key_and_a_cut_link_is_named(visit, site, cli):  # noqa: F811
    folder, url = site
    assert cli("site", "--out", folder / "students", "--for-students")[0] == 0
    page = visit(f"{url}students/#teach=7K2MX9QA", only=url)
    expect(page.get_by_text("written for students")).to_be_visible()
    page.goto(f"{url}students/#assignment=1N0X")
    expect(page.get_by_text("link to an assignment is incomplete")).to_be_visible()
    page.goto(f"{url}students/#lesson=tokens")
    expect(page.locator(".sentence")).to_be_visible()
    expect(page.get_by_role("link", name="For lecturers")).to_have_count(0)
