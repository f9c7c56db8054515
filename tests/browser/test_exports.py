"""What leaves the page: saved races, figures, a clip and a notebook's replay."""

import base64
import csv
import json
from xml.etree import ElementTree

from playwright.sync_api import expect

import app
import decoding
from tests.browser.conftest import badge, go_to_the_end, link, run_race, saved, shown_trace
from tests.conftest import DATA, HOSTILE

# Counts the pixels of a video's frame that are far from white.
PAINTED = """() => {
  const video = document.querySelector("video");
  const [width, height] = [video.videoWidth, video.videoHeight];
  const pen = new OffscreenCanvas(width, height).getContext("2d");
  pen.drawImage(video, 0, 0);
  const dark = (...box) => pen.getImageData(...box).data.filter((value, at) => at % 4 === 1 && value < 170).length;
  const onTheEdge = dark(0, 0, width, height) - dark(4, 4, width - 8, height - 8);
  return { picture: dark(30, 120, 780, 560), inside: dark(860, 120, 400, 560), onTheEdge };
}"""


def test_hostile_text_stays_text_in_the_page_and_in_every_export(visit, tmp_path):
    page = visit(link(max_new_tokens=32))
    run_race(page, HOSTILE)
    expect(page.locator(".status:visible")).to_contain_text("This model does not know")
    trace = shown_trace(page)
    trace["vocabulary"] = dict.fromkeys(trace["vocabulary"], "=<b>x</b>")
    trace["model"]["name"] = trace["model"]["mode"] = trace["lanes"][3]["label"] = HOSTILE
    (tmp_path / "in.json").write_text(json.dumps(trace))
    page.get_by_label("Open a race").set_input_files(tmp_path / "in.json")
    expect(badge(page)).to_contain_text("Saved race: in.json")
    go_to_the_end(page)
    expect(page.locator(".verdict")).to_contain_text(HOSTILE)

    for content, message in [("{", "not JSON"), ('{"format": 9, "lanes": []}', "newer release")]:
        (tmp_path / "bad.json").write_text(content)
        page.get_by_label("Open a race").set_input_files(tmp_path / "bad.json")
        expect(page.locator(".status.error")).to_contain_text(message)

    def shared(name):
        return saved(page, name, tmp_path, "Share")

    assert decoding.read_trace(shared("Save JSON"))["lanes"] == trace["lanes"]
    with open(shared("Save CSV"), encoding="utf-8-sig", newline="") as file:
        assert {row["text"][:2] for row in csv.DictReader(file)} == {"'="}
    for figure, text in {
        "The picture": "=<b>x</b>",
        "Figure 1": HOSTILE,
        "Figure 2": "=<b>x</b>",
        "The masks": HOSTILE,
    }.items():
        assert text[:12] in "".join(ElementTree.parse(shared(figure)).getroot().itertext())
    assert saved(page, "Save “Throughput: higher is faster” as PNG", tmp_path).read_bytes().startswith(b"\x89PNG")
    assert "Linear-SS" in saved(page, "Save “Model calls (NFE): lower is fewer” as SVG", tmp_path).read_text()

    offline = visit(shared("Export HTML").as_uri(), offline=True)
    expect(offline.locator(".verdict")).to_contain_text(HOSTILE)
    expect(offline.locator(".track-row")).to_have_count(len(trace["lanes"]))


def test_a_race_of_the_first_release_gets_the_new_views_and_makes_a_clip(visit, tmp_path):
    page = visit()
    expect(badge(page)).to_contain_text("Recording")
    page.get_by_label("Open a race").set_input_files(DATA / "format-1" / "race.json")
    expect(badge(page)).to_contain_text("Saved race")
    expect(page.locator(".track-row")).to_have_count(len(shown_trace(page)["lanes"]))
    expect(page.locator(".outcome .winner")).to_have_count(4)
    player = tmp_path / "slide.html"
    film = base64.b64encode(saved(page, "A clip", tmp_path, "Share").read_bytes()).decode()
    player.write_text(f'<video src="data:video/mp4;base64,{film}" muted autoplay></video>')
    slide = visit(player.as_uri())
    slide.wait_for_function("document.querySelector('video').currentTime > 0.3")
    early = slide.evaluate(PAINTED)
    slide.evaluate("document.querySelector('video').playbackRate = 8")
    slide.wait_for_function("document.querySelector('video').ended")
    late = slide.evaluate(PAINTED)
    assert late["inside"] > early["inside"] > 0  # the bricks have filled the track
    assert late["picture"] > 5000
    assert late["onTheEdge"] == 0


def test_a_notebooks_replay_runs_with_no_server(visit, trace_text, tmp_path):
    (tmp_path / "cell.html").write_text(app.show(json.loads(trace_text))._repr_html_(), encoding="utf-8")
    frame = visit((tmp_path / "cell.html").as_uri(), offline=True).frame_locator("iframe")
    expect(frame.locator(".track-row")).to_have_count(3)
    frame.get_by_role("button", name="Zoom").first.click()
    expect(frame.locator(".main-svg").first).to_be_visible()
