"""A model's tools, in a real worktree."""

import json
import os
import re
from pathlib import Path

import anyio
import pytest

from rootrun.agents.tools.builtin import Toolbox, builtin_tools
from rootrun.models.messages import Call


class Tools:
    def __init__(self, workspace):
        self.path = Path(workspace.path)
        self.box = Toolbox(builtin_tools(workspace, "specialist"))

    def __call__(self, name, **arguments):
        return anyio.run(self.box.run, Call("id", name, json.dumps(arguments))).text


@pytest.fixture
def tool(workspace):
    return Tools(workspace)


def test_read_pages(tool):
    assert tool("read", path="README") == "1\tone\n2\ttwo\n3\tthree"
    assert (
        tool("read", path="README", offset=2, limit=1)
        == "2\ttwo\n[The file has 3 lines. Read on with offset 3.]"
    )
    assert tool("read", path="missing") == "Error: read failed: No such file or directory."


def test_search_finds_new_files_and_takes_its_pattern_as_text(tool):
    tool("write", path="new/é.py", content="x = '$(touch pwned)'\n")
    assert tool("search", pattern=r"'\$\(touch", path="*.py") == "new/é.py:1:x = '$(touch pwned)'\n"
    assert tool("search", path="new") == "new/é.py\n"
    assert tool("search", pattern="--help") == "Nothing matches."
    assert tool("search", pattern="(").startswith("Error")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\nc\r\n", b"\xef\xbb\xbfa\r\nb\r\n\\1\r\nC\r\n"),
        (b"caf\xe9\nb\nc", b"caf\xe9\nb\n\\1\nC"),
    ],
)
def test_edit_changes_only_its_own_bytes(tool, before, after):
    (tool.path / "f").write_bytes(before)
    tool("edit", path="f", old="b\nc", new="b\n\\1\nC")
    assert (tool.path / "f").read_bytes() == after


def test_a_refused_edit_says_how_to_retry(tool):
    assert "occurs 2 times, at lines 2, 3" in tool("edit", path="README", old="t", new="")
    assert "Read the file again" in tool("edit", path="README", old="four", new="")
    assert (tool.path / "README").read_text() == "one\ntwo\nthree\n"


def test_file_tools_stay_in_the_worktree(tool, world):
    (tool.path / "link").symlink_to(world.repo)
    outside = str(world.repo / "README")
    for path in (outside, os.path.relpath(outside, tool.path), "link/README", ".git"):
        assert "outside the worktree" in tool("write", path=path, content="x")
        assert "outside the worktree" in tool("read", path=path)
    for path in (str(tool.path / "README"), "sub/../README"):
        assert "from the repository root" in tool("write", path=path, content="x")
    assert (world.repo / "README").read_text() == "one\ntwo\nthree\n"


def test_long_output_is_cut_and_kept(tool):
    shown = tool("bash", command="head -c 5000000 /dev/zero | tr '\\0' x; echo END; exit 3")
    assert len(shown) < 31_000
    assert shown.endswith("END\n\n[exit 3]")
    assert Path(re.search(r"output is in (.+)\]", shown)[1]).stat().st_size == 5_000_004


def test_bash_has_a_deadline_and_does_not_wait_for_background_jobs(tool):
    assert tool("bash", command="sleep 600 & echo started") == "started\n\n[exit 0]"
    assert "Stopped after 1 s" in tool("bash", command="sleep 600", timeout=1)
