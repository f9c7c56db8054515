"""The static site, served as plain files under a sub-path."""

import gzip
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from app.cli import main
from decoding.assets import asset
from tests.browser.conftest import badge, choose, go_to_the_start, open_race, press, saved
from tests.browser.test_other_tabs import walk_the_tour
from tests.conftest import DATA, HOSTILE


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(tmp_path_factory, trace_text):
    root = tmp_path_factory.mktemp("pages")
    folder, own = root / "a course" / "week-1", root / "Week 1: <b>shells.json"
    own.write_text(json.dumps(json.loads(trace_text) | {"prompt": HOSTILE}))
    main(["site", "--out", str(folder), "--add", str(own)])
    main(["site", "--out", str(folder), "--live-url", "https://example.org/live"])  # what was added stays
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/a%20course/week-1/"
        server.shutdown()


def fetched(page):
    return page.evaluate("performance.getEntriesByType('resource').map(({ name }) => name)")


def test_the_first_screen_is_small_and_plotly_waits_for_a_chart(visit, site):
    folder, url = site
    page = visit(url, only=url)
    expect(page.get_by_role("tab")).to_have_text(["Race", "Learn", "Lab"])
    expect(page.locator(".sketch")).to_have_count(2)
    files = [folder / "index.html", *(folder / name.removeprefix(url) for name in fetched(page))]
    assert sum(len(gzip.compress(file.read_bytes())) for file in files) < 300_000
    expect(page.get_by_role("link", name="Open the live app")).to_be_visible()
    page.get_by_role("button", name="Zoom").first.click()
    expect(page.locator(".js-plotly-plot .annotation")).to_have_count(4)
    expect(page.locator(".sketch")).to_have_count(1)


def test_the_app_does_not_load_plotly_for_its_first_screen_either(visit):
    page = visit()
    expect(page.locator(".sketch")).to_have_count(2)
    assert not [name for name in fetched(page) if "plotly" in name.lower()]


def test_the_tour_and_the_lab_work_and_what_needs_a_model_says_so(visit, site):
    page = visit(f"{site[1]}#lesson=tokens", only=site[1])
    walk_the_tour(page)
    page.get_by_role("tab", name="Lab").click()
    lab = page.locator("#lab-view")
    expect(lab).to_contain_text("This is a projection, not a measurement")
    lab.get_by_label("Width W").fill("31")
    expect(lab.locator(".mask-panels figcaption").last).to_contain_text("64 rows")
    press(page, "Measure my prompt")
    expect(lab.locator(".status.error")).to_contain_text("need a live model")
    expect(lab.get_by_role("link", name="Open the live app")).to_be_visible()
    page.go_back()
    expect(lab).to_be_hidden()


def test_a_link_leads_to_a_call_of_a_lecturers_own_recording(visit, site, tmp_path):
    page = visit(site[1], only=site[1], permissions=["clipboard-read", "clipboard-write"])
    choose(page, "Examples", "Week 1: <b>shells")
    expect(page.locator(".about .prompt")).to_contain_text("<script>")
    go_to_the_start(page)
    press(page, "Step forward one call")
    press(page, "Step forward one call")
    choose(page, "Share", "Link to this call")
    expect(page.locator(".status:visible")).to_contain_text("Copied a link")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied.endswith("#recording=my-week-1-b-shells&lane=packed&call=2&clock=time")
    other = visit(copied, only=site[1])
    expect(other.locator(".track-row[data-lane=packed] .score")).to_contain_text("in 2 calls")
    exported = visit(saved(other, "Export HTML", tmp_path, "Share").as_uri(), offline=True)
    expect(exported.locator(".about .prompt")).to_contain_text("<script>")
    assert other.locator("div.text, .strips, .about .prompt span").evaluate_all("all => all.every(e => !e.translate)")


def test_saved_races_of_every_format_open_and_a_bad_one_is_named(visit, site, trace_text):
    page = visit(site[1], only=site[1])
    expect(badge(page)).to_contain_text("Recording")
    for number, path in enumerate(sorted(DATA.glob("format-*/*race*.json"))):
        open_race(page, f"race{number}", json.loads(path.read_text()))
        expect(page.locator(".verdict")).to_be_visible()
    assert number >= 2
    miscounted = json.loads(trace_text)
    miscounted["lanes"][1]["nfe"] += 1
    files = {
        "Saved race: wide.json": ("wide.json", trace_text.encode("utf-16")),
        "Saved race: code.json.gz": ("code.json.gz", asset("recordings", "code.json.gz").read_bytes()),
        "is not JSON": ("cut.json", trace_text[:999].encode()),
        "not a race": ("list.json", b"[]"),
        "newer release": ("new.json", b'{"format": 99, "lanes": []}'),
        "damaged at lanes.0.steps.0.accepted": (
            "odd.json",
            trace_text.replace('"accepted": 0, "e', '"accepted": -1, "e', 1).encode(),
        ),
        "its NFE is not": ("nfe.json", json.dumps(miscounted).encode()),
    }
    for said, (name, content) in files.items():
        page.get_by_label("Open a race").set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})
        expect(page.locator("#race-view")).to_contain_text(said)
    expect(badge(page)).to_contain_text("code.json.gz")


def test_a_folder_of_other_files_is_left_alone(cli, tmp_path):
    (tmp_path / "index.html").write_text("mine")
    assert "add --overwrite" in cli("site", "--out", tmp_path)[2]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
