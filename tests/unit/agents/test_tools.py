"""A model's tools, in a real worktree."""

import os
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from rootrun.system import sandbox
from rootrun.workspace import paths
from tests.support.tools import Tools, confine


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


def test_edit_replaces_all_and_keeps_each_line_end(tool):
    (tool.path / "f").write_bytes(b"a\r\nb\na\naaa")
    assert "occurs 2 times" in tool("edit", path="f", old="aa", new="")
    assert "nothing would change" in tool("edit", path="f", old="b", new="b")
    done = tool("edit", path="f", old="a\n", new="x\ny\n", replace_all=True)
    assert done == "Edited f in 2 places, at lines 1, 3."
    assert (tool.path / "f").read_bytes() == b"x\r\ny\r\nb\nx\ny\naaa"


def test_read_counts_lines_as_search_does_and_warns_of_lost_bytes(tool):
    (tool.path / "f").write_bytes(b"10%\r20%\ncaf\xe9\n")
    assert tool("read", path="f", offset=2).startswith("2\tcaf\ufffd\n[The file is not UTF-8.")
    assert tool("search", pattern="caf").startswith("f:2:")


def test_search_takes_perl_patterns_and_shows_context(tool):
    (tool.path / "f").write_bytes(b"a\r\nport 80\r\nb\r\nc\r\n")
    assert tool("search", pattern=r"(?<=port )\d+$", context=1).split() == [
        "f-1-a",
        "f:2:port",
        "80",
        "f-3-b",
    ]
    assert tool("search", pattern=r"one\|two").endswith("For alternatives, write `a|b`.")
    assert "cannot span lines" in tool("search", pattern="one\nfour")


def test_search_says_so_if_git_has_no_perl_patterns(workspace):
    fake = Path(workspace.path, ".venv/bin/git")
    fake.parent.mkdir(parents=True)
    refusal = "echo 'fatal: cannot use Perl-compatible regexes when not compiled with USE_LIBPCRE'; exit 128"
    fake.write_text(f'#!/bin/sh\ncase "$*" in *" -P "*) {refusal};; esac\nexec {shutil.which("git")} "$@"')
    fake.chmod(0o755)
    assert "[0-9] for" in Tools(workspace)("search", pattern=r"\d")
    assert Tools(workspace)("search", pattern="on[e]", path="README") == "README:1:one\n"


def test_search_skips_no_file_in_silence(tool):
    tool("bash", command="mkdir -p src lib/x; echo hit | tee src/a.py kept.log lib/x/b.py lock; rm README")
    tool(
        "bash",
        command="printf '*.log\\nlib\\n' >.gitignore; echo lock -diff >.gitattributes; git add -f kept.log",
    )
    assert tool("search", pattern="hit") == "kept.log:1:hit\nBinary file lock matches\nsrc/a.py:1:hit\n"
    assert tool("search", pattern="hit", path="src/**/*.py") == "src/a.py:1:hit\n"
    for path in ("lib", "lib/**/*.py"):
        assert tool("search", pattern="hit", path=path) == f"[In {tool.path}/lib]\nx/b.py:1:hit\n"
    assert tool("search", path="lib") == f"[In {tool.path}/lib]\nx/b.py\n"
    assert tool("search", pattern="miss", path="lib/x/b.py") == "Nothing matches."
    assert "README" not in tool("search")
    for path in ("source", "*.{py,js}", "lib/*.js"):
        assert "nothing was searched" in tool("search", pattern="hit", path=path)


def test_search_enters_a_named_link_and_a_new_repository(tool):
    tool("bash", command="git init -q inner; echo hit > inner/f; ln -s inner link")
    assert tool("search", pattern="hit") == "inner/f:1:hit\n"
    assert tool("search", pattern="hit", path="link") == f"[In {tool.path}/inner]\nf:1:hit\n"


@pytest.mark.parametrize("name", ["read", "search", "write", "edit", "bash"])
def test_an_unknown_argument_is_refused(name):
    answer = Tools(SimpleNamespace(path="."))(name, glob="*.py")
    assert re.fullmatch(rf"Error: {name} has no argument 'glob', so it did not run. It takes \w+, .+", answer)


def test_an_absolute_path_in_the_worktree_is_the_same_file(tool):
    file = str(tool.path / "new" / "f")
    tool("write", path=file, content="a\n")
    tool("edit", path=file, old="a", new="b")
    assert tool("read", path=file) == tool("read", path="new/../new/f") == "1\tb"
    assert tool("search", pattern="b", path=file) == "new/f:1:b\n"
    assert tool("search", path=str(tool.path)) == tool("search")
    assert "it is a folder" in tool("read", path="new")


def test_changes_stay_in_the_worktree(tool, world):
    (tool.path / "link").symlink_to(world.repo)
    outside = str(world.repo / "README")
    for path in (outside, os.path.relpath(outside, tool.path), "link/README", ".git", "~/f"):
        assert "outside the worktree" in tool("write", path=path, content="x")
        assert "outside the worktree" in tool("edit", path=path, old="one", new="x")
    assert (world.repo / "README").read_text() == "one\ntwo\nthree\n"


def test_a_link_that_appears_after_the_check_is_not_followed(tool, world):
    checked = paths.in_worktree("folder/README", tool.path)
    (tool.path / "folder").symlink_to(world.repo)
    with pytest.raises(NotADirectoryError):
        paths.read(checked)
    with pytest.raises(NotADirectoryError):
        paths.write(checked, b"x", world.root / "draft")


@pytest.fixture
def installed(world):
    """A library, a secret beside it, and a file that is neither."""
    folder = world.root / "python" / "site-packages"
    (folder / "private").mkdir(parents=True)
    for file in (folder / "lib.py", folder / "key", folder / "private" / "key", world.root / "notes"):
        file.write_text(f"{file.name} text\n")
    return folder


@pytest.mark.skipif(bool(sandbox.why_unavailable()), reason="needs a sandbox")
def test_read_and_search_see_what_the_shell_sees(workspace, installed, world):
    tool = Tools(confine(workspace, hidden=[str(installed / "key"), str(installed / "private")]), "reviewer")
    (tool.path / "link").symlink_to(installed / "private")
    tool("bash", command="echo mine > $TMPDIR/out; echo $TMPDIR")
    assert tool("read", path="/tmp/out") == "1\tmine" or sys.platform != "linux"
    assert tool("read", path=str(world.root / "notes")) == "1\tnotes text"
    assert tool("search", pattern="text", path=str(installed)) == f"[In {installed}]\nlib.py:1:lib.py text\n"
    for path in (installed / "key", installed / "private" / "key", "link/key"):
        assert "is hidden from agents" in tool("read", path=str(path))


@pytest.mark.parametrize(("role", "mode"), [("judge", "auto"), ("reviewer", "off"), ("specialist", "off")])
def test_without_a_sandboxed_shell_only_libraries_are_in_reach(workspace, installed, world, role, mode):
    tool = Tools(confine(workspace, mode, hidden=[str(installed / "private")]), role)
    (tool.path / "link").symlink_to(world.repo)
    assert tool("read", path=str(installed / "lib.py")) == "1\tlib.py text"
    assert "is hidden" in tool("read", path=str(installed / "private" / "key"))
    assert "is hidden" in tool("search", pattern="text", path=str(installed))
    for path in (str(world.root / "notes"), "link/README", ".git"):
        assert "outside the worktree" in tool("read", path=path)
        assert "outside the worktree" in tool("search", pattern=".", path=path)


def test_long_output_is_cut_and_kept(tool):
    shown = tool("bash", command="head -c 5000000 /dev/zero | tr '\\0' x; echo END; exit 3")
    assert len(shown) < 31_000
    assert shown.endswith("END\n\n[exit 3]")
    assert Path(re.search(r"output is in (.+)\]", shown)[1]).stat().st_size == 5_000_004


def test_bash_has_a_deadline_and_does_not_wait_for_background_jobs(tool):
    assert tool("bash", command="sleep 600 & echo started") == "started\n\n[exit 0]"
    assert "has now ended" in tool("bash", command="sleep 600 &")
    assert "Stopped after 1 s" in tool("bash", command="sleep 600", timeout=1)
