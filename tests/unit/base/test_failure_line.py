import pytest

from rootrun.base.text import failure_line, without_colours


@pytest.mark.parametrize(
    "output",
    [
        "test_error_page PASSED\n>test_sum FAILED\n1 failed",
        "ruff......Passed\n>mypy......\x1b[41mFailed\x1b[m\na.py:1: error: no",
        "checking\n>F401 [*] `os` imported but unused\n --> a.py:1:8\nb.c:1:1: error: no",
        "warning: unused\n --> a.rs:1:1\n>error[E0308]: mismatched types",
        "0 errors\n>a.txt:3:BAD\nThe hook exited 1.",
        "one\n>two\n",
    ],
)
def test_the_marked_line_is_the_failure(output):
    lines = output.split("\n")
    assert lines[failure_line([line.removeprefix(">") for line in lines])].startswith(">")


def test_the_codes_that_come_with_colours_go_with_them():
    assert (
        without_colours("\x1b[01m\x1b[K\x1b]8;;https://a.example\x07-Wall\x1b]8;;\x07\x1b[m\x1b[?25h")
        == "-Wall"
    )
