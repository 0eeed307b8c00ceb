import pytest

from rootrun import events as ev
from rootrun.errors import RootrunError
from rootrun.record.log import Log


def test_the_log_refuses_an_illegal_transition(tmp_path):
    log = Log(tmp_path)
    for event in (ev.Entered("a", "active"), ev.Entered("a", "gating"), ev.Landed("a", "c0ffee")):
        log.append(event)
    for event in (ev.Resolved("a", "skip"), ev.Entered("a", "active"), ev.Landed("a", "c0ffee")):
        with pytest.raises(RootrunError, match="is landed, and cannot become"):
            log.append(event)
    assert len(log.path.read_text().splitlines()) == 4
