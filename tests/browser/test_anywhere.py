"""The page wherever it is opened: behind nginx, in a frame, on a phone, in the dark, in Firefox and in WebKit."""

import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest
from playwright.sync_api import expect

from scripts.serving import ROOT, free_port
from tests.browser.conftest import badge, choose, open_race, press, prompt_box, run_race
from tests.conftest import PROBLEM, unavailable

# Nothing but the two proxy_pass lines concerns the page. The rest lets nginx run without privileges.
NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u; scgi_temp_path s;
  server {{ listen 127.0.0.1:{root}; location / {{ proxy_pass {upstream}; }} }}
  server {{
    listen 127.0.0.1:{nested};
    location /class/demo/ {{ proxy_pass {upstream}; }}
    location = / {{ default_type text/html; return 200 '{frame}'; }}
  }}
}}
"""
# As on a Space: another origin, and taller than the window.
FRAME = '<body style="margin:0"><iframe src="{}" style="width:100%;height:2400px;border:0"></iframe>'
PHONE = 390
AXE = ROOT / "node_modules" / "axe-core" / "axe.min.js"
SERIOUS = """async () => {
  const rules = { "label-content-name-mismatch": { enabled: true } };
  const where = { exclude: [".plot-area svg", "footer"] };
  const { violations } = await axe.run(where, { rules, resultTypes: ["violations"] });
  document.body.classList.toggle("dark");
  const otherTheme = await axe.run(where, { runOnly: ["color-contrast"], resultTypes: ["violations"] });
  return [...violations, ...otherTheme.violations]
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => [id, html.slice(0, 150), failureSummary]));
}"""
# Races in any browser, and answers with what the page then says.
RACE = """
const done = arguments[arguments.length - 1];
const find = (selector) => document.querySelector(`#race-view ${selector}`);
const until = async (ready) => { while (!ready()) await new Promise((resolve) => setTimeout(resolve, 100)); };
(async () => {
  await until(() => find(".about .badge")?.textContent.startsWith("Recording"));
  find("button.go").click();
  await until(() => find(".about .badge").textContent.startsWith("Your race"));
  document.querySelector("#race-view .ps").view.player.seekEnd();
  find(".plot figcaption button").click();
  await until(() => find(".main-svg"));
  const glossary = getComputedStyle(find("abbr"));
  done([find(".answer .text").textContent, Boolean(find(".band .cell")), glossary.borderBottomStyle]);
})();
"""


def program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@contextmanager
def listening(command, port, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options) as process:
        try:
            for _ in range(600):
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                assert process.poll() is None
                time.sleep(0.1)
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def nginx(server, tmp_path_factory):
    """The addresses of the page at the root and under a sub-path, and of a page that frames it."""
    if not program("nginx"):
        unavailable("nginx is not installed")
    folder, root, nested = tmp_path_factory.mktemp("nginx"), free_port(), free_port()
    addresses = {"root": f"http://127.0.0.1:{root}/", "frame": f"http://127.0.0.1:{nested}/"}
    settings = NGINX.format(root=root, nested=nested, upstream=server.url, frame=FRAME.format(addresses["root"]))
    (folder / "nginx.conf").write_text(settings)
    with listening([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], nested):
        yield addresses | {"sub-path": f"{addresses['frame']}class/demo/"}


def test_under_a_sub_path_it_races_and_opens_a_file_larger_than_nginx_allows(visit, nginx, trace_text):
    page = visit(nginx["sub-path"], only=nginx["sub-path"])
    run_race(page, PROBLEM)
    expect(page.locator(".answer .text")).to_contain_text("answer is 11.")
    page.get_by_role("button", name="Zoom").first.click()
    expect(page.locator(".main-svg").first).to_be_visible()
    open_race(page, "large", json.loads(trace_text) | {"model_input": "sun " * 240_000})


def test_at_the_root_and_in_a_frame_it_races_and_a_lecture_fits_the_window(visit, nginx):
    outer = visit(nginx["frame"], only=(nginx["frame"], nginx["root"]))
    page = outer.frame_locator("iframe")
    run_race(page, PROBLEM)
    expect(page.locator(".answer .text")).to_contain_text("answer is 11.")
    choose(page, "View", "Lecture")
    expect(page.locator("body")).to_have_attribute("style", re.compile("--seen-height: 900px;"))
    box = page.locator("#race-view .race").bounding_box()
    assert box["y"] + box["height"] <= 900
    outer.evaluate("history.back()")
    expect(page.locator("body.lecturing")).to_have_count(0)


def test_on_a_phone_no_tab_overflows_and_axe_finds_nothing_serious_in_either_theme(visit):
    if not AXE.exists():
        unavailable("axe-core is not installed: run `npm ci`")
    page = visit(viewport={"width": PHONE, "height": 800}, color_scheme="dark")
    expect(badge(page)).to_contain_text("Recording")
    expect(page.locator("body.dark")).to_have_count(1)
    page.add_script_tag(path=AXE)

    def check(ready):
        expect(page.locator(ready).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE
        assert page.evaluate(SERIOUS) == []

    page.get_by_text("The result on every clock").click()
    check(".verdict .main-svg")
    for menu in ("Examples", "Settings", "View", "Share"):
        press(page, menu)
        box = page.locator(".menu-panel:visible").bounding_box()
        assert 0 <= box["x"] <= PHONE - box["width"]
        page.keyboard.press("Escape")
    page.locator(".answer").scroll_into_view_if_needed()
    expect(page.get_by_role("button", name="Step forward one call")).to_be_in_viewport()
    prompt_box(page).fill(" ")
    press(page, "Race")
    expect(page.get_by_text("The prompt is empty")).to_be_visible()
    for lesson, ready in {"quiz": ".quiz .cell", "training": ".training td", "methods": "dd"}.items():
        page.evaluate(f"location.hash = 'lesson={lesson}'")
        check(ready)
    page.get_by_role("tab", name="Lab").click()
    check("#lab-view .main-svg")
    page.get_by_role("tab", name="Benchmark").click()
    check("#benchmark-view .main-svg")


def check_race(said):
    answer, has_grid, underline = said
    assert "answer is 11." in answer
    assert has_grid
    assert underline == "dotted"


@pytest.mark.skipif(not program("firefox-esr"), reason="firefox-esr is not installed")
def test_firefox(server, tmp_path):
    port = free_port()
    quiet = {"marionette.port": port, "network.proxy.type": 0, "ui.prefersReducedMotion": 1}
    (tmp_path / "user.js").write_text("".join(f'user_pref("{name}", {value});' for name, value in quiet.items()))
    with (
        listening(["firefox-esr", "--headless", "--marionette", "--profile", tmp_path], port),
        socket.create_connection(("127.0.0.1", port), timeout=120) as line,
        line.makefile("rb") as replies,
    ):

        def read():
            """A message of Marionette's is its length, a colon, and JSON."""
            return json.loads(replies.read(int(b"".join(iter(lambda: replies.read(1), b":")))))

        def command(name, **parameters):
            message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
            line.sendall(b"%d:%s" % (len(message), message))
            _, _, error, result = read()
            assert not error
            return result

        read()
        command("NewSession", timeouts={"script": 90_000})
        command("Navigate", url=server.url)
        check_race(command("ExecuteAsyncScript", script=RACE, args=[])["value"])


@pytest.mark.skipif(not (program("WebKitWebDriver") and program("Xvfb")), reason="webkit2gtk-driver is not installed")
def test_webkit(server):
    from selenium import webdriver

    port = free_port()
    with subprocess.Popen(["Xvfb", "-displayfd", "1"], stdout=subprocess.PIPE, text=True) as screen:
        try:
            environment = os.environ | {"DISPLAY": f":{screen.stdout.readline().strip()}"}
            with (
                listening(["WebKitWebDriver", f"--port={port}"], port, env=environment),
                webdriver.Remote(f"http://127.0.0.1:{port}", options=webdriver.WebKitGTKOptions()) as driver,
            ):
                driver.set_script_timeout(90)
                driver.get(server.url)
                check_race(driver.execute_async_script(RACE))
        finally:
            screen.terminate()
