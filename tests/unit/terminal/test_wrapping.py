import pytest

from rootrun.terminal import wrapped


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a  short   line", ["a  short   line"]),
        (
            "The specialist is blocked on a well-known thing.",
            ["The specialist is", "blocked on a", "well-known thing."],
        ),
        ("  Hint: Stop the other drain first.", ["  Hint: Stop the", "  other drain first."]),
        ("See /a/path/that/is/longer/than/the/screen", ["See", "/a/path/that/is/longer/than/the/screen"]),
        ("Then run `rootrun drain graph.yaml` again.", ["Then run", "`rootrun drain graph.yaml`", "again."]),
        ("Continue with: rootrun drain graph.yaml -j 2", ["Continue with:", "rootrun drain graph.yaml -j 2"]),
        ("    git log --stat main..rootrun/graph", ["    git log --stat main..rootrun/graph"]),
    ],
)
def test_prose_wraps_between_words_and_commands_stay_whole(text, lines):
    assert wrapped(text, 20).split("\n") == lines
