import pytest

from app.hosting import turns


@pytest.mark.parametrize(
    ("address", "cores", "expected"), [("127.0.0.1", 2, True), ("127.0.0.1", 4, False), ("192.0.2.7", 2, False)]
)
def test_only_a_local_browser_without_a_spare_core_gets_turns(monkeypatch, address, cores, expected):
    monkeypatch.setattr(turns.torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(turns.psutil, "cpu_count", lambda: cores)
    assert turns.shares_cores_with(address, "cpu") is expected


def test_a_turn_ends_at_the_first_quiet_moment(monkeypatch):
    loads = [[100, 20], [90, 0], [5, 0], [100, 100]]
    monkeypatch.setattr(turns, "LONGEST_TURN_SECONDS", 60)
    monkeypatch.setattr(turns.psutil, "cpu_percent", lambda *_, **__: loads.pop(0))
    turns.let_the_browser_draw()
    assert loads == [[100, 100]]
