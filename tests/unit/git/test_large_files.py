"""Files that are too large to diff. The limits are lowered here, so that the files can be small."""

import pytest

from rootrun.git import diffs
from rootrun.git.repo import Repo
from rootrun.landing.forbid import forbidden
from rootrun.web.diff import highlighted
from tests.e2e.test_secrets import TOKEN

FILLER = "filler\n" * 1000


@pytest.fixture
def repo(world, monkeypatch):
    for name, value in {"LARGE_BYTES": 2000, "BLOCK_BYTES": 100, "OVERLAP_BYTES": 50}.items():
        monkeypatch.setattr(diffs, name, value)
    return Repo(world.repo)


def offences(repo, *patterns):
    return forbidden(repo, repo.resolve("HEAD"), "Add", False, patterns or None).splitlines()[1:]


def test_a_diff_gives_the_size_of_a_large_file_and_the_lines_of_the_others(world, repo):
    world.commit({"edited": FILLER, "gone": FILLER + "1", "old": FILLER + "2"})
    world.sh("git rm -q gone && git mv old moved")
    world.commit({"edited": FILLER + "3\n", 'né "x"': FILLER + "456", "small": "s\n"})
    head = repo.resolve("HEAD")
    files = highlighted(repo.diff(head))["files"]
    assert {file["path"]: (file["facts"], file["added"]) for file in files} == {
        "edited": (["Too large to show: 7,000 bytes before, and 7,002 after"], 0),
        "gone": (["deleted file", "Too large to show: 7,001 bytes before, and 0 after"], 0),
        "moved": (["renamed from old"], 0),
        'né "x"': (["new file", "Too large to show: 0 bytes before, and 7,003 after"], 0),
        "small": (["new file"], 1),
    }
    assert repo.shrunk(head, repo.parent(head)) == ["edited", "gone", "old"]


def test_a_long_diff_goes_on_with_only_its_small_files(world, repo, monkeypatch):
    monkeypatch.setattr(diffs, "LONG_DIFF_BYTES", 1000)
    monkeypatch.setattr(diffs, "LARGE_IN_LONG_DIFF_BYTES", 100)
    world.commit({"a": "a\n" * 500, "b": "b\n" * 500, "c": "c\n"})
    assert [file["added"] for file in highlighted(repo.diff(repo.resolve("HEAD")))["files"]] == [500, 0, 1]


def test_forbid_finds_only_what_was_added_to_a_large_file(world, repo):
    world.commit({"large": f"{FILLER}{TOKEN}\nWIP\r\n"})
    assert [line.split(":")[1] for line in offences(repo, "^WIP$")] == [
        "1001 matches a GitHub token",
        "1002 matches the forbidden pattern `^WIP$`",
    ]
    world.commit({"large": f"new\n{FILLER}{TOKEN}\nWIP\r\n"})
    assert offences(repo, "^WIP$") == []
    world.git("mv", "large", "moved")
    world.commit({"moved": f"\0\n{FILLER}{TOKEN}\n{TOKEN}"})
    assert offences(repo) == ["moved:1003 matches a GitHub token: [masked]"]


def test_forbid_numbers_the_lines_of_a_small_edit(world, repo):
    world.commit({"README": "WIP\none\ntwo\nfine\nWIP\nthree\n"})
    assert [line.split()[0] for line in offences(repo, "^WIP$")] == ["README:1", "README:5"]


def test_forbid_finds_a_key_wherever_a_long_line_is_cut(world, repo):
    files = {f"f{at}": f"first\n{' ' * at}{TOKEN}{' ' * 3000}." for at in range(145, 200, 7)}
    world.commit(files)
    assert {line.split()[0] for line in offences(repo)} == {f"{path}:2" for path in files}


def test_a_cut_is_neither_the_start_nor_the_end_of_a_line(world, repo):
    world.commit({"large": f"<{' ' * 3000}>\n"})
    assert offences(repo, r"^\s", r"\s$") == []
    assert len(offences(repo, ">$")) == 1


def test_conflict_markers_are_found_in_a_large_file(world, repo):
    world.commit({"marked": f"{FILLER}>>>>>>> theirs\n", "clean": FILLER})
    assert repo.marked(repo.resolve("HEAD"), ["clean", "marked", "missing"]) == ["marked"]
