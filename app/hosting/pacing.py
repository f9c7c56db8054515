"""Where the model and a visitor's browser share every core, they alternate, so that drawing is on no lane's clock."""

import time

import psutil

from decoding.engines.hardware import choose_device, model_threads

DELIVERY_SECONDS = 0.12  # for a frame to reach the browser
LONGEST_TURN_SECONDS = 0.3
SAMPLE_SECONDS = 0.03
QUIET_CORES = 0.4


def shares_cores_with(visitor_address: str | None, device: str | None) -> bool:
    spare_cores = (psutil.cpu_count() or 1) > model_threads()
    return visitor_address in ("127.0.0.1", "::1") and choose_device(device) == "cpu" and not spare_cores


def let_the_browser_draw() -> None:
    """Return once the machine is quiet again, or the browser has had its longest turn."""
    deadline = time.monotonic() + LONGEST_TURN_SECONDS
    time.sleep(DELIVERY_SECONDS)
    while time.monotonic() < deadline and sum(psutil.cpu_percent(SAMPLE_SECONDS, percpu=True)) > 100 * QUIET_CORES:
        pass
