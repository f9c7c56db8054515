"""The running server, over HTTP on loopback."""

import http.client
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import psutil
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from app.hosting.config import host_config
from app.page.site import Site
from decoding import generate
from decoding.assets import asset
from decoding.prompts import classroom
from scripts.serving import ROOT, free_port
from tests.conftest import PROBLEM


@pytest.fixture(scope="module")
def client(server):
    return Client(server.url, verbose=False)


def test_race_needs_only_a_prompt(client):
    trace = client.predict(PROBLEM, api_name="/race")
    assert (trace["format"], trace["prompt"], trace["settings"]["temperature"]) == (1, PROBLEM, 0)
    assert [lane["schedule"] for lane in trace["lanes"]] == ["ar", "linear", "quadratic", "packed"]
    assert all(lane["text"].endswith("answer is 11.") for lane in trace["lanes"])


def test_simultaneous_visitors_each_get_their_own_race(server, client, classroom_model):
    prompts = [problem.question for problem in classroom.problems(5, "test")]
    with ThreadPoolExecutor(5) as pool:
        traces = pool.map(
            lambda prompt: client.predict(prompt, schedules=["packed"], temperature=1, api_name="/race"), prompts
        )
    for prompt, trace in zip(prompts, traces, strict=True):
        assert trace["lanes"][0]["tokens"] == generate(classroom_model, prompt, temperature=1).tokens


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": str(ROOT)}, "Unknown model"),
        ({"width": 99}, "width"),
        ({"max_new_tokens": 4000}, "at most 2,048"),
        ({"schedules": []}, "at least one"),
        ({"adapter": True}, "has none"),
    ],
)
def test_bad_requests_are_explained_and_their_prompts_are_not_logged(server, client, arguments, message):
    with pytest.raises(AppError, match=message):
        client.predict("a private matter", **arguments, api_name="/race")
    assert "private matter" not in server.log.read_text()


def test_it_listens_on_loopback_and_serves_only_its_assets(server):
    listening = [link.laddr.ip for link in psutil.Process(server.pid).net_connections() if link.status == "LISTEN"]
    assert listening == ["127.0.0.1"]
    paths = [asset("js", "standalone.js"), ROOT / "app.py", asset("js") / ".." / ".." / "LICENSE", server.log]
    assert [httpx.get(f"{server.url}gradio_api/file={path}").status_code for path in paths] == [200, 403, 403, 403]


def test_an_oversized_request_is_refused_before_it_is_read(server):
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=10)
    connection.request("POST", "/gradio_api/component_server", headers={"Content-Length": str(10**9)})
    assert connection.getresponse().status == 413


def test_a_password_guards_the_page_and_the_api(monkeypatch, request):
    monkeypatch.setenv("PACKED_SS_PASSWORD", "open sesame")
    site = Site(host_config(models=["classroom"], port=free_port()))
    url = site.launch(block=False)
    request.addfinalizer(site.demo.close)
    assert httpx.post(f"{url}gradio_api/call/race", json={"data": [PROBLEM]}).status_code == 401
    with pytest.raises(ValueError, match=r"login|credentials"):
        Client(url, auth=("me", "wrong"), verbose=False)
    assert Client(url, auth=("me", "open sesame"), verbose=False).predict(PROBLEM, api_name="/race")["verdict"]


def test_a_sound_server_says_that_it_is_healthy(server):
    assert httpx.get(f"{server.url}health").json() == {"status": "ok"}
