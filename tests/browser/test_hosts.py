"""The page on servers of other kinds: a Space with the paper's model on graphs, and one that restarts."""

import re
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from decoding import generate
from scripts.serving import free_port, serve
from tests.browser.conftest import USUAL, badge, choose, press, prompt_box, run_race, shown_trace
from tests.conftest import NEMOTRON

HUB_PAGE = "https://huggingface.co/spaces/you/demo"
# As on the Hub: the Space is in a frame, with a token in its query, and is told who is signed in when it asks.
HUB_HTML = """<body style="margin:0"><script>
addEventListener("message", ({ data, source, ports }) => {
  if (data === "supports-zerogpu-headers") source.postMessage(data, "*");
  if (data === "zerogpu-headers") ports[0].postMessage({ "X-ZeroGPU-Token": "signed-in" });
});
</script><iframe src="https://you-demo.hf.space/?__sign=SECRET" style="width:100%;height:900px;border:0"></iframe>"""


@pytest.fixture(scope="module")
def space():
    with serve("--device=cpu", "--engine=graphs", PACKED_SS_MODELS=str(NEMOTRON), SPACE_ID="you/demo") as server:
        yield server


def test_the_tiny_nemotron_races_on_graphs_at_the_papers_widths(visit, space, nemotron):
    page = visit(space.url, only=space.url)
    expect(page.get_by_text(re.compile("recording is of smollm2-135m .* not of nemotron-tiny"))).to_be_visible()
    expect(page.get_by_role("button", name="Race this live")).to_be_hidden()
    press(page, "Settings")
    page.get_by_role("button", name="paper's widths").click()
    page.get_by_label("New tokens").fill("40")
    press(page, "Settings")
    run_race(page, "sun")
    trace = shown_trace(page)
    assert (trace["model"]["mode"], trace["model"]["notice"]) == ("fixed shapes, not captured", None)
    assert [lane["width"] for lane in trace["lanes"]] == [None, 31, 7, 31]
    assert all(lane["tuned_calls"] == lane["nfe"] - 1 > 0 for lane in trace["lanes"])
    assert {lane["text"] for lane in trace["lanes"]} == {generate(nemotron, "sun", "ar", max_new_tokens=40).text}
    page.locator(".answer .text > span").nth(3).click()
    expect(page.locator(".band[data-lane=packed] .mask")).to_have_attribute("data-rows", "64")


def test_in_the_hubs_frame_a_race_is_on_the_visitors_quota_and_a_link_leads_back_without_the_token(browser, space):
    sent = {}

    def answer(route):
        """Every request ends here or at the local server, and none leaves the machine."""
        address = urlsplit(route.request.url)
        if route.request.url == HUB_PAGE:
            route.fulfill(content_type="text/html", body=HUB_HTML)
        elif address.netloc == "you-demo.hf.space" and address.path != "/heartbeat":
            sent[address.path] = route.request.headers
            route.fulfill(response=route.fetch(url=space.url + address.path[1:]))
        elif address.path != "/heartbeat":
            route.abort()

    with browser.new_page(**USUAL) as hub:
        hub.route("**", answer)
        hub.goto(HUB_PAGE)
        page = hub.frame_locator("iframe")
        run_race(page, "sun")
        assert sent["/gradio_api/call/race_job"]["x-zerogpu-token"] == "signed-in"
        choose(page, "Share", "Copy link")
        expect(page.locator("#race-view .status:visible")).to_contain_text(f"{HUB_PAGE}#race=")
        assert "SECRET" not in page.locator("#race-view").inner_text()
        hub.unroute_all(behavior="ignoreErrors")


def log_in(page):
    page.get_by_label("username").fill("guest")
    page.get_by_label("password").fill("sesame")
    press(page, "Login")
    expect(badge(page)).to_contain_text("Recording")


def test_a_lost_server_is_said_and_after_its_restart_every_tab_goes_on_as_it_was(browser, endless):
    port, arguments = free_port(), ("--models", str(endless), "--device=cpu")
    with browser.new_context(**USUAL) as context:
        page = context.new_page()
        banner = page.locator(".connection:visible")
        with serve(*arguments, port=port, PACKED_SS_PASSWORD="sesame") as server:
            page.goto(server.url)
            log_in(page)
            page.evaluate("window.neverReloaded = true")
            prompt_box(page).fill("half a quest")
            press(page, "Settings")
            page.get_by_label("New tokens").fill("2000")
            page.get_by_role("tab", name="Lab").click()
            page.get_by_label("Planning, ms a call").fill("7")
            page.get_by_role("tab", name="Benchmark").click()
            file = {"name": "mine.csv", "mimeType": "text/csv", "buffer": b"prompt,other\nsun,ice\nmoon,star\n"}
            page.get_by_label("A file of prompts").set_input_files(file)
            page.get_by_label("Column").select_option("other")
            expect(page.locator(".preview")).to_contain_text("ice")
            page.get_by_label("How many").fill("1")

            # A server that stalls closes no connection, so only its silence shows it.
            psutil.Process(server.pid).suspend()
            expect(banner).to_contain_text("not answering")
            psutil.Process(server.pid).resume()
            expect(banner).to_have_count(0)
            press(page, "Run benchmark")
            expect(page.get_by_role("button", name="Stop benchmark")).to_be_visible()
        expect(banner).to_contain_text("not answering")
        expect(page.locator("#benchmark-view .status.error")).to_contain_text("cannot be reached")

        with serve(*arguments, port=port, PACKED_SS_PASSWORD="sesame"):
            with context.expect_page() as opened:
                banner.get_by_role("link", name="Log in").click()
            log_in(opened.value)
            opened.value.close()
            expect(banner).to_have_count(0)
            page.get_by_role("tab", name="Lab").click()
            expect(page.get_by_label("Planning, ms a call")).to_have_value("7")
            page.get_by_role("tab", name="Race").click()
            expect(prompt_box(page)).to_have_value("half a quest")
            press(page, "Settings")
            page.get_by_label("New tokens").fill("4")
            page.get_by_role("tab", name="Benchmark").click()
            press(page, "Run benchmark")
            expect(page.get_by_label("Prompt", exact=True).last.locator("option")).to_have_text(["1. ice"])
            assert page.evaluate("window.neverReloaded")
