import pytest

from rootrun import events as ev
from rootrun.errors import RootrunError
from rootrun.record.log import Log


def test_the_log_refuses_an_illegal_transition(tmp_path):
    log = Log(tmp_path)
    for event in (ev.Entered("a", "active"), ev.Entered("a", "gating"), ev.Landed("a", "c0ffee")):
        log.append(event)
    for event in (ev.Resolved("a", "skip"), ev.Entered("a", "active"), ev.Escalated("a", "why", "")):
        with pytest.raises(RootrunError, match="is landed, and cannot become"):
            log.append(event)
    assert len(log.path.read_text().splitlines()) == 4


def test_a_listener_may_append_and_all_listeners_get_the_same_order(tmp_path):
    def echo(event):
        if event == ev.Notice("first"):
            log.append(ev.Notice("second"))

    heard = []
    log = Log(tmp_path, echo, heard.append)
    Log(tmp_path).append(ev.Notice("first"))  # from another process, and read while the file is locked
    log.append(ev.Notice("own"))
    assert [event.text for event in heard] == ["first", "own", "second"]
    assert len(log.path.read_text().splitlines()) == 4


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"event": "Future", "at": 1, "node": "a"}', "newer rootrun: this version has no event 'Future'"),
        ('{"event": "Resolved", "at": 1, "node": "a", "action": "drop"}', "newer rootrun.*'drop'"),
        ('{"event": "Resolved", "at": 1}', "damaged"),
        ('{"event": "Notice", "at"', "damaged"),
        ("[]", "damaged"),
    ],
)
def test_a_newer_versions_event_is_told_apart_from_damage(tmp_path, line, words):
    (log := Log(tmp_path)).append(ev.Notice("first"))
    log.path.write_text(f"{log.path.read_text()}{line}\n")
    with pytest.raises(RootrunError, match=f"events.jsonl:3: .*{words}") as raised:
        Log(tmp_path)
    assert ("delete" in raised.value.hint) == (words == "damaged")
