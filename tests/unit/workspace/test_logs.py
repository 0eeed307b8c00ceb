import anyio
import pytest

from rootrun.system import process
from rootrun.workspace import logs

TOKEN = "ghp_" + "a1B2" * 9


@pytest.mark.parametrize("offset", range(0, 48, 6))
def test_a_secret_across_two_chunks_of_a_log(tmp_path, monkeypatch, offset):
    monkeypatch.setattr(logs, "_CHUNK", 50)
    log = tmp_path / "log"
    log.write_text(f"{'é ' * offset}key={TOKEN} end")
    assert anyio.run(logs.finish_log, log) == log.read_text() == f"{'é ' * offset}key=[masked] end"


def test_endless_output_is_stopped(workspace, monkeypatch):
    monkeypatch.setattr(process, "MAX_OUTPUT_BYTES", 1000)
    assert anyio.run(workspace.run, "while echo flood; do :; done", 60).status == "flood"
