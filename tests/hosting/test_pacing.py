import pytest

from app.hosting import pacing


@pytest.mark.parametrize(
    ("address", "cores", "expected"), [("127.0.0.1", 2, True), ("127.0.0.1", 4, False), ("192.0.2.7", 2, False)]
)
def test_only_a_local_browser_without_a_spare_core_gets_turns(monkeypatch, address, cores, expected):
    monkeypatch.setattr(pacing, "model_threads", lambda: 2)
    monkeypatch.setattr(pacing.psutil, "cpu_count", lambda: cores)
    assert pacing.shares_cores_with(address, "cpu") is expected


def test_a_turn_ends_at_the_first_quiet_moment(monkeypatch):
    loads = [[100, 20], [90, 0], [5, 0], [100, 100]]
    monkeypatch.setattr(pacing, "LONGEST_TURN_SECONDS", 60)
    monkeypatch.setattr(pacing.psutil, "cpu_percent", lambda *_, **__: loads.pop(0))
    pacing.let_the_browser_draw()
    assert loads == [[100, 100]]
