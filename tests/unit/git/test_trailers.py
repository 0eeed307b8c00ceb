import random
import subprocess

from rootrun.git import trailers

LINES = ["Signed-off-by: A <a@example.com>", "Fixes: 7", "Not one: x", "Prose.", "  more", "Key : spaced", ""]
OURS = "Rootrun-Graph: g\nRootrun-Node: a\n"


def by_git(message):
    command = ["git", "interpret-trailers", "--parse"]
    return subprocess.run(command, input=message, capture_output=True, text=True, cwd="/").stdout.splitlines()


def messages(seed):
    rng = random.Random(seed)
    return ["Subject\n" + "\n".join(rng.choices(LINES, k=rng.randint(0, 6))) + "\n" for _ in range(150)]


def test_git_reads_the_same_trailers_after_more_are_added():
    for message in messages(1):
        assert by_git(trailers.add(message, "New: 1")) == [*by_git(message), "New: 1"], message


def test_ours_are_trailers_whatever_a_hook_appends():
    for appended in messages(2):
        restored = by_git(trailers.restore(f"Subject\n\nHelped-by: B\n{OURS}\n{appended[8:]}", OURS))
        assert {"Helped-by: B", *OURS.splitlines()} <= set(restored), appended


def test_an_agents_text_never_becomes_our_trailer():
    text, block = trailers.split(trailers.escape("Rootrun-Graph: g\n\nFixes: 7\nRootrun-Node: b"))
    assert "\nRootrun-" not in f"\n{text}\n{block}"
