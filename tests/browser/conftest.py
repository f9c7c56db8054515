import json
import re
from contextlib import ExitStack
from urllib.parse import urlencode

import pytest
from playwright.sync_api import Error, expect

from scripts.serving import chromium
from tests.conftest import unavailable

expect.set_options(timeout=40_000)
# A race that plays takes most of a core, so only the tests of playback ask for motion.
USUAL = {"viewport": {"width": 1440, "height": 900}, "reduced_motion": "reduce"}


@pytest.fixture(scope="package")
def browser():
    with ExitStack() as stack:
        try:
            launched = stack.enter_context(chromium())
        except Error as error:
            unavailable(f"No browser: install Chromium, or run `playwright install chromium` ({error.message[:80]})")
        yield launched


@pytest.fixture(scope="package")
def returning_visitor(browser):
    """Its cache holds Gradio's compiled scripts, which halves the time that a page takes to open."""
    return browser.new_context(**USUAL)


@pytest.fixture
def visit(browser, returning_visitor, server):
    """Opens a tab. Afterwards no tab may have had a script error, run injected code or called another host."""
    faults, pages = [], []

    def open_tab(address="", only=server.url, **options):
        context = browser.new_context(**USUAL | options) if options or pages else returning_visitor
        pages.append(page := context.new_page())
        stored = {"origin": server.url.rstrip("/"), "storageTypes": "local_storage,indexeddb"}
        context.new_cdp_session(page).send("Storage.clearDataForOrigin", stored)
        page.set_default_timeout(60_000)
        own = (*([only] if isinstance(only, str) else only), "data:", "blob:", "file:")
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.goto(address if re.match(r"\w+:", address) else server.url + address)
        return page

    yield open_tab
    for page in pages:
        faults += ["injected code ran" for tab in page.context.pages if tab.evaluate("window.hacked")]
        (page if page.context is returning_visitor else page.context).close()
    assert not faults


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, menu, entry):
    press(page, menu)
    page.locator(".menu-panel:visible").get_by_role("button", name=entry).click()


def shown_trace(page):
    return page.evaluate("document.querySelector('#race-view .ps, #root').view.trace")


def prompt_box(page):
    return page.locator("#race-view").get_by_label("Prompt", exact=True)


def badge(page):
    return page.locator("#race-view .about .badge")


def go_to_the_end(page):
    page.locator("#race-view, #root").get_by_label("Playback position").press("End")


def go_to_the_start(page):
    page.locator("#race-view, #root").get_by_label("Playback position").press("Home")


def set_clock(page, name):
    press(page, "View")
    press(page, name)
    page.keyboard.press("Escape")


def run_race(page, prompt):
    prompt_box(page).fill(prompt)
    press(page, "Race")
    expect(page.locator("#race-view .about .prompt")).to_contain_text(prompt[:40])
    expect(badge(page)).to_contain_text("Your race")
    go_to_the_end(page)


def open_race(page, name, trace):
    file = {"name": f"{name}.json", "mimeType": "application/json", "buffer": json.dumps(trace).encode()}
    page.get_by_label("Open a race").set_input_files(file)
    expect(badge(page)).to_contain_text(f"Saved race: {name}.json")


def saved(page, name, folder, menu=None):
    with page.expect_download() as download:
        choose(page, menu, name) if menu else press(page, name)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def link(**settings):
    return "#" + urlencode({"race": json.dumps(settings)})
