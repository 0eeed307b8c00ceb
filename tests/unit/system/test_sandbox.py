import tempfile
from pathlib import Path

import anyio
import pytest

from rootrun.system import process, sandbox


def test_the_seatbelt_profile_takes_paths_as_parameters_deepest_last(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "/x/folders/me/T")
    rules = {Path('/w/a "b"/.git'): "read", Path('/w/a "b"'): "write", Path("/home/.ssh"): "hide"}
    args = sandbox.seatbelt(["true"], sandbox.Policy(rules, Path("/t"), network=False))
    assert args[2:9:2] == ["P0=/home/.ssh", 'P1=/w/a "b"', 'P2=/w/a "b"/.git', "P3=/x/folders/me"]
    profile = args[args.index("-p") + 1]
    assert "/w/" not in profile
    assert profile.splitlines()[-2].endswith('(deny file-write* (subpath (param "P2")))')
    assert "(deny lsopen)" in profile
    assert "(deny network-outbound (remote ip))" in profile


@pytest.mark.parametrize(
    ("output", "setting"),
    [
        ("touch: /home/x: Read-only file system", "confine.writable"),
        ("curl: (6) Could not resolve host", "confine.network"),
        ("cat: /home/.ssh/id: No such file", "confine.readable"),
        ("cat: /home/.sshfs: No such file", ""),
    ],
)
def test_a_failure_that_the_sandbox_may_have_caused_names_the_setting(output, setting):
    said = sandbox.explain(output, sandbox.Policy({Path("/home/.ssh"): "hide"}, Path("/t"), network=False))
    assert setting in said
    assert bool(said) == bool(setting)


def test_commands_run_when_their_sockets_are_acknowledged_as_on_macos(monkeypatch, tmp_path):
    async def status(code):
        with tempfile.TemporaryFile() as out:
            command = ["sh", "-c", f"exit {code}"]
            return await process.run(command, cwd=tmp_path, env={}, stdout=out, stderr=out)

    monkeypatch.setattr(process, "ACKNOWLEDGE", True)
    assert [anyio.run(status, code) for code in (0, 3)] == [0, 3]
