"""A run meets a person's git commands."""

import os
import shutil
import subprocess

import pytest

from tests.support.world import BRANCH, answer, finds, local_only, node, wait_for

BLOCKED = answer(status="blocked", message="?")
HOLD = 'touch "$STAGE/held"; until [ -e "$STAGE/go" ]; do sleep 0.05; done'
SQUASH = f"git merge -q --squash {BRANCH} && git commit -qnm 'Search (#12)'"


def with_changelog(world, *ids):
    """A chain of nodes that each add a line to one file, where a doubled commit would show."""
    world.commit({"CHANGES": "# Changes\n"})
    world.config(merge={"CHANGES": "union"})
    world.graph(*(node(id, dep) for dep, id in zip(["", *ids], ids, strict=False)), overlap=False)
    for id in ids:
        world.on(f"{id}.implement", f"echo {id} >> {id}.txt; echo {id} >> CHANGES")
    world.drain()


def held(world, *args):
    drain = world.start(*args)
    wait_for((world.stage / "held").exists)
    return drain


def release(world, drain):
    (world.stage / "go").touch()
    return drain.wait(60)


def clone(world):
    world.sh("git clone -q --no-local . ../clone && cp *.yaml ../clone && cp -r .git/hooks ../clone/.git")
    return world.root / "clone"


@pytest.mark.parametrize(
    "merge",
    [
        SQUASH,
        f"git merge -q --no-ff --no-verify -m Merge {BRANCH}",
        f"for c in {BRANCH}^ {BRANCH}; do git cherry-pick -n $c && git commit -qnm Other; done",
    ],
)
def test_merged_work_is_known_by_its_content_though_main_has_changed_it_since(world, merge):
    with_changelog(world, "a", "b")
    world.sh(merge)
    world.commit({"CHANGES": "# Changes\na\nb\nother\n", "a.txt": "rewritten\n"})
    world.drain("--onto", "main")
    assert (world.commits(), set(world.states().values()), len(world.lines("turns"))) == ([], {"landed"}, 4)


def test_only_the_part_that_was_not_merged_is_replayed(world):
    with_changelog(world, "a", "b", "c")
    world.sh(SQUASH.replace(BRANCH, f"{BRANCH}^"))
    world.drain("--onto", "main")
    assert (len(world.commits()), world.file("CHANGES")) == (1, "# Changes\na\nb\nc")


@pytest.mark.parametrize("message", ["Needed by commit/{}", "Bump\n\n(cherry picked from commit {})"])
def test_a_mention_on_main_does_not_drop_a_commit(world, message):
    with_changelog(world, "a")
    world.on_branch("echo m > mine && git add mine && git commit -qm Mine")
    world.git("commit", "-qn", "--allow-empty", "-m", message.format(world.git("rev-parse", BRANCH)))
    world.drain("--onto", "main")
    assert "mine" in world.files()


@pytest.mark.parametrize(
    "rewrite",
    [
        "git reset -q --soft HEAD~2 && git commit -qm Both",
        "git commit -q --amend -m Reworded",
        "git rebase -q HEAD~2 -x 'git commit -q --amend -m Reworded'",
        "echo more >> b.txt && git commit -qa --amend --no-edit",
    ],
)
def test_squashing_rewording_and_amending_reopen_nothing(world, rewrite):
    with_changelog(world, "a", "b")
    world.on_branch(rewrite)
    before = world.commits()
    assert set(world.states().values()) == {"landed"}
    world.drain()
    world.commit({"new": "upstream\n"})
    world.drain("--onto", "main")
    assert (len(world.commits()), len(world.lines("turns"))) == (len(before), 4)
    assert (world.file("CHANGES"), set(world.states().values())) == ("# Changes\na\nb", {"landed"})


def test_a_follow_up_that_is_folded_into_its_commit_stays_done(world):
    with_changelog(world, "a")
    world.graph(node("a", intent="Louder."))
    world.drain()
    world.on_branch("git reset -q --soft HEAD^ && git commit -q --amend --no-edit")
    world.drain()
    assert (world.landed(), world.file("a.txt")) == (["a"], "a\na")


@pytest.mark.parametrize(("flag", "files"), [("--retry", "ab"), ("--accept", "b"), ("--skip", "")])
def test_a_revert_is_a_question_that_each_answer_settles(world, flag, files):
    world.graph(node("a"))
    world.drain()
    world.on_branch("git revert --no-edit HEAD")
    world.graph(node("a"), node("b", "a"), overlap=False)
    assert ("was reverted by" in world.drain(code=3), world.steps("b")) == (True, [])
    world.on("a.revise", "echo a > a.txt")
    world.resolve("a", flag)
    world.drain()
    assert world.files() == {f"{id}.txt" for id in files}


def test_a_reset_under_a_drain_is_not_exit_0(world):
    world.graph(node("a"), node("b", "a"), overlap=False)
    world.on("b.review", HOLD, finds())
    drain = held(world)
    world.git("branch", "-f", BRANCH, "main")
    assert (release(world, drain), world.landed()) == (3, [])
    world.drain()
    assert world.landed() == ["a", "b"]


def test_a_branch_that_is_being_rebased_is_not_moved(world):
    with_changelog(world, "a")
    world.graph(node("a"), node("b"))
    world.commit({"a.txt": "main\n"})
    assert not world.succeeds(f"git rebase main {BRANCH}")
    assert "A rebase of" in world.drain(code=2)
    world.sh("echo both > a.txt && git add a.txt && GIT_EDITOR=true git rebase --continue; git switch main")
    world.drain()
    assert (world.landed(), world.file("a.txt")) == (["a", "b"], "both")


@pytest.mark.parametrize("diverged", [False, True])
def test_a_colleagues_node_is_not_built_again(world, diverged):
    with_changelog(world, "a")
    world.graph(node("a"), node("b"))
    world.rootrun("drain", "graph.yaml", cwd=clone(world))
    world.sh("git remote add origin ../clone && git fetch -q")
    if diverged:
        world.on_branch("git commit -q --allow-empty -m Mine")
        assert f"git rebase --fork-point origin/{BRANCH} {BRANCH}" in world.drain(code=3)
        world.on_branch(f"git rebase -q --fork-point origin/{BRANCH}")
    world.drain()
    assert (world.landed(), world.steps("b")) == (["a", "b"], ["implement", "review"])


def test_what_was_dropped_on_purpose_does_not_come_back_from_the_remote(world):
    with_changelog(world, "a", "b")
    world.sh(f"git init -q --bare ../r && git remote add origin ../r && git push -q origin {BRANCH}")
    world.drop("b")
    world.drain()
    world.drain()
    assert world.landed() == ["a"]


def test_a_clone_without_the_first_base_works_with_reads(world):
    world.graph(node("a", reads="README"))
    world.drain()
    world.git("commit", "-qn", "--amend", "-m", "Amended")
    world.drain("--onto", "main")
    world.repo = clone(world)
    world.drain()
    assert (world.states(), len(world.lines("turns"))) == ({"a": "landed"}, 2)


def test_giving_up_a_replay_frees_a_stale_node(world):
    with_changelog(world, "a")
    backup = world.git("rev-parse", BRANCH)
    world.graph(node("a", intent="Louder."))
    world.commit({"a.txt": "main\n"})
    world.on("a.catch-up", BLOCKED)
    world.drain("--onto", "main", code=3)
    world.git("branch", "-f", BRANCH, backup)
    world.drain()
    assert world.file("a.txt") == "a\na"


def test_giving_up_a_running_replay_doubles_nothing(world):
    with_changelog(world, "a", "b")
    backup = world.git("rev-parse", BRANCH)
    world.commit({"new": "upstream\n"})
    world.hook(HOLD)
    drain = held(world, "--onto", "main")
    world.git("branch", "-f", BRANCH, backup)
    assert (release(world, drain), world.git("rev-parse", BRANCH)) == (3, backup)


def test_a_persons_merge_commit_survives_a_replay(world):
    with_changelog(world, "a")
    world.sh("git switch -qc side && echo s > side && git add side && git commit -qm Side")
    world.on_branch("git merge -q --no-edit side")
    world.on("a.revise", "echo A > a.txt")
    world.revise("a", "Louder.")
    world.drain()
    assert world.git("rev-parse", f"{BRANCH}^2") == world.git("rev-parse", "side")
    assert (world.file("a.txt"), world.file("side")) == ("A", "s")


def test_a_failed_turns_edits_are_rechecked_after_a_retry(world):
    world.commit({"test_a": "a test\n"})
    world.hook("[ ! -e test_a ] || [ ! -e a.txt ]")
    world.graph(node("a", writes="a.txt test_a"))
    world.on("a.fix", "rm -f test_a; exit 1")
    world.drain(code=3)
    world.resolve("a", "--retry")
    world.drain()
    assert (world.steps("a")[-1], "-a test" in world.prompt("a.recheck")) == ("recheck", True)


def test_a_subtask_does_not_vanish_with_its_origin(world):
    task = {"intent": "Mend it.", "acceptance": ["It works."], "writes": ["sub.txt"]}
    world.graph(node("a"), node("b"))
    world.on("a.review", finds("elsewhere"))
    world.on("a.rule", answer(rulings=[{"finding": "F1", "uphold": False, "reason": "r", "subtask": task}]))
    world.on("a.1.implement", BLOCKED)
    world.drain(code=3)
    world.graph(node("b"))
    world.drain(code=3)
    assert world.states() == {"a": "landed", "a.1": "escalated", "b": "landed"}


def test_a_waiting_node_gets_its_turn_when_its_dep_is_removed(world):
    world.graph(node("a"), node("b", "a"))
    world.on("a.implement", "await 'seen b.implement'; sleep 1", BLOCKED)
    world.on("b.implement.1", answer(status="wait"))
    world.on("b.catch-up", "echo b > b.txt")
    world.drain(code=3)
    world.graph(node("b"))
    world.drain()
    assert world.files() == {"b.txt"}


@local_only
def test_gc_under_a_queued_rewrite_loses_nothing(world):
    world.graph(node("a"), node("b"))
    world.on("b.implement", "echo ugly > b.txt", """await '[ -e "$STAGE/held" ]'""")
    world.hook(f'echo >> "$STAGE/runs"; {HOLD}; if grep -qs ugly b.txt; then echo neat > b.txt; exit 1; fi')
    drain = held(world)
    wait_for(lambda: len(world.lines("runs")) == 2)
    world.git("gc", "-q", "--prune=now")
    assert (release(world, drain), world.file("b.txt")) == (0, "neat")


def test_a_replay_on_a_full_disk_is_exit_2_and_continues(world):
    with_changelog(world, "a", "b")
    world.commit({"new": "upstream\n"})
    (disk := world.root / "my disk").mkdir()
    if os.getuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk]).returncode:
        pytest.skip("needs the right to mount")
    try:
        world.repo = shutil.move(world.repo, disk / "repo")
        (disk / "fill").write_bytes(b"x" * shutil.disk_usage(disk).free)
        world.drain("--onto", "main", code=2)
        (disk / "fill").unlink()
        world.drain("--onto", "main")
        assert (world.landed(), world.file("new")) == (["a", "b"], "upstream")
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_follow_up_to_a_squashed_commit_reopens_no_dependant_and_cannot_be_dropped_alone(world):
    with_changelog(world, "a", "b")
    world.on_branch("git reset -q --soft HEAD~2 && echo m > mine && git add mine && git commit -qm All")
    world.on("a.revise", "echo A > a.txt")
    world.revise("a", "Louder.")
    world.drain()
    assert (world.landed(), world.steps("b")) == (["a"], ["implement", "review"])
    assert "holds other work" in world.drop("a", code=2)


def test_a_drop_takes_a_reworded_first_commit_along_with_its_follow_up(world):
    with_changelog(world, "a")
    world.on_branch("git commit -q --amend -m Reworded")
    world.on("a.revise", "echo A > a.txt")
    world.revise("a", "Louder.", "--follow-up")
    world.drain()
    world.drop("a")
    world.drain()
    assert world.commits() == []


def test_a_reworded_follow_up_with_the_same_text_is_still_the_nodes_commit(world):
    with_changelog(world, "a")
    world.on("a.revise", "echo A > a.txt")
    world.revise("a", "Louder.", "--follow-up")
    world.drain()
    world.on_branch("git commit -q --amend -m Reworded")
    assert world.status()["nodes"]["a"]["commit"] == world.git("rev-parse", BRANCH)


def test_skipping_a_follow_up_in_a_replay_is_refused_if_the_first_commit_is_merged(world):
    with_changelog(world, "a")
    world.git("merge", "-q", BRANCH)
    world.on("a.revise.1", "echo A > a.txt")
    world.on("a.revise.2", BLOCKED)
    for code in (0, 3):
        world.revise("a", "Louder.")
        world.drain(code=code)
    assert "merged already" in world.resolve("a", "--skip", code=2)


def test_a_restored_node_whose_change_is_there_already_is_left_out(world):
    with_changelog(world, "a")
    world.drop("a")
    world.drain()
    world.on_branch("echo a > a.txt && echo a >> CHANGES && git add . && git commit -qm Mine")
    world.git("merge", "-q", BRANCH)
    world.commit({"new": "upstream\n"})
    world.drain("--onto", "main", code=3)
    world.resolve("a", "--accept")
    world.drain()
    assert (world.commits(), world.states()) == ([], {"a": "landed"})


def test_a_dropped_node_that_comes_back_with_a_squash_is_a_question(world):
    with_changelog(world, "a", "b")
    old = world.git("rev-parse", BRANCH)
    world.drop("b")
    world.drain()
    world.sh(SQUASH.replace(BRANCH, old))
    assert "It was dropped, but it stays" in world.drain("--onto", "main", code=3)


def test_a_commit_that_is_merged_while_a_replay_waits_does_not_return(world):
    with_changelog(world, "a", "b")
    old = world.git("rev-parse", BRANCH)
    world.on("a.revise.1", BLOCKED)
    world.on("a.revise", "echo A > a.txt")
    world.revise("a", "Louder.")
    world.drain(code=3)
    world.git("merge", "-q", old)
    world.resolve("a", "--retry")
    world.drain("--onto", "main")
    assert (world.landed().count("b"), world.file("a.txt")) == (1, "A")


def test_a_persons_change_to_a_generated_file_is_not_discarded(world):
    world.commit({"HOT": "\n"})
    world.config(merge={"HOT": {"regenerate": "echo *.txt > HOT"}})
    world.graph(node("a"))
    world.on("a.implement", "echo a > a.txt; echo *.txt > HOT")
    world.drain()
    world.on_branch("echo m > m.txt && echo *.txt > HOT && git add . && git commit -qm Mine")
    world.drop("a")
    assert "It conflicts in HOT" in world.drain(code=3)


def test_a_drop_does_not_take_what_a_person_has_squashed_into_the_commit(world):
    with_changelog(world, "a")
    world.on_branch("echo m > mine && git add mine && git commit -q --amend --no-edit")
    assert "holds other work" in world.drop("a", code=2)
    world.commit({"new": "upstream\n"})
    world.drain("--onto", "main")
    assert "holds other work" in world.drop("a", code=2)


def test_a_commit_that_a_dropped_node_shares_is_replayed_as_it_is(world):
    world.graph(node("a"), node("b"), node("c"))
    world.drain()
    world.drop(dropped := world.landed()[1])
    world.on_branch("git reset -q --soft HEAD^ && git commit -q --amend --no-edit")
    world.commit({"new": "upstream\n"})
    world.drain("--onto", "main", code=3)
    assert (world.states()[dropped], world.files()) == ("escalated", {"a.txt", "b.txt", "c.txt", "new"})


def test_a_node_that_a_person_has_reverted_and_reapplied_is_landed_and_cannot_be_dropped(world):
    with_changelog(world, "a")
    world.on_branch("git revert --no-edit HEAD && git revert --no-edit HEAD")
    assert (world.states(), "other work" in world.drop("a", code=2)) == ({"a": "landed"}, True)
