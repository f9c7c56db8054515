"""Starts the page in a process of its own on loopback, and opens it in Chromium: for the scripts and the tests."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).resolve().parent.parent
START_SECONDS = 120
BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]  # the lightest first
QUIET_BROWSER = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@dataclass(frozen=True)
class Server:
    url: str
    pid: int
    log: Path


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serve(
    *arguments: str,
    command: Sequence[str] = (sys.executable, "app.py"),
    cwd: Path = ROOT,
    port: int = 0,
    **environment: str,
) -> Iterator[Server]:
    port = port or free_port()
    with tempfile.TemporaryDirectory() as folder, open(log := Path(folder, "server.log"), "w") as output:
        process = subprocess.Popen(
            [*command, *arguments, "--port", str(port)],
            cwd=cwd,
            stdout=output,
            stderr=output,
            env=os.environ | environment,
        )
        try:
            deadline = time.monotonic() + START_SECONDS
            while "is running on" not in log.read_text():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server did not start:\n{log.read_text()}")
                time.sleep(0.05)
            yield Server(f"http://127.0.0.1:{port}/", process.pid, log)
        finally:
            with suppress(psutil.NoSuchProcess):  # ZeroGPU's workers would outlive their server
                for child in psutil.Process(process.pid).children(recursive=True):
                    child.kill()
            process.kill()
            process.wait()


def get(url: str) -> bytes:
    with urllib.request.urlopen(url, timeout=30) as response:
        return bytes(response.read())


@contextmanager
def chromium() -> Iterator[Any]:
    """The browser named by CHROMIUM, else one on the PATH, else Playwright's own."""
    from playwright.sync_api import sync_playwright

    found = (shutil.which(name) for name in BROWSERS)
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or next(filter(None, found), None)
        browser = playwright.chromium.launch(executable_path=path, args=QUIET_BROWSER)
        yield browser
        browser.close()
