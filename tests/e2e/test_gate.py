"""The gate, and the worktrees that it runs in."""

import json
import subprocess
import sys

import pytest

from tests.support.world import BRANCH, HOOK, answer, local_only, node, rules


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


def pre_commit_config(entry):
    hook = {"id": "check", "name": "check", "entry": entry, "language": "system", "files": "txt$"}
    return {".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})}


def test_a_red_hook_goes_back_to_the_specialist_without_another_review(world):
    world.on("a.implement", "echo BAD > a.txt")
    world.on("a.fix", "echo good > a.txt")
    world.drain()
    assert world.steps("a") == ["implement", "review", "fix"]
    assert world.request("a.fix")["gate_output"] == "a.txt:1:BAD\n"
    assert "base is red" not in world.prompt("a.fix")
    assert "Edited after review to pass the hook, and not reviewed again." in world.message()


@pytest.mark.parametrize(
    ("fix", "rechecked"),
    [("echo more >> tests/t", False), ("echo kept > tests/t", True), ("echo x > tests/new", True)],
)
def test_a_fix_that_cuts_a_test_or_adds_a_file_is_rechecked(world, fix, rechecked):
    world.graph(node("a", writes="a.txt tests/"))
    world.on("a.implement", "echo BAD > a.txt; mkdir tests; printf 'kept\\ncut\\n' > tests/t")
    world.on("a.fix", "echo good > a.txt", fix)
    world.drain()
    assert world.steps("a") == ["implement", "review", "fix"] + ["recheck"] * rechecked


def test_fixes_are_bounded_and_a_red_base_is_told(world):
    world.commit({"old.txt": "BAD\n"})
    world.config(limits={"fixes": 2})
    world.on("a.fix", "echo more >> a.txt")
    output = world.drain(code=3)
    assert world.steps("a") == ["implement", "review", "fix", "fix"]
    assert len(world.lines("gated")) == 4
    assert "fails on the untouched base" in output
    assert "fails on the untouched base" in world.prompt("a.fix")


def test_a_fix_that_changes_nothing_is_the_last_if_the_base_fails_alike(world):
    world.hook('echo "no database on port $$"; exit 1')
    assert "found nothing in this node to change" in world.drain(code=3)
    assert world.steps("a") == ["implement", "review", "fix"]
    world.resolve("a", "--guide", "Look again.")
    world.drain(code=3)
    assert world.steps("a")[3:] == ["fix"]


def test_a_failure_of_the_nodes_own_gets_every_fix_although_the_base_fails_too(world):
    world.commit({"old.txt": "BAD\n"})
    world.on("a.implement", "echo BAD > a.txt")
    world.drain(code=3)
    assert world.steps("a").count("fix") == 3


def test_a_tree_that_fails_and_then_passes_unchanged_is_reported(world):
    world.hook('test -e "$STAGE/once" || { touch "$STAGE/once"; exit 1; }')
    assert "set `limits.gates` to 1" in world.drain()


@pytest.mark.parametrize("ending", ["exit 1", "exit 0", "git add a.txt"])
def test_what_a_formatter_rewrites_is_gated_again_with_no_agent(world, ending):
    world.hook(f"{HOOK}\ntouch cache\ngrep -q tidy a.txt && exit 0\necho tidy > a.txt\n{ending}")
    world.drain()
    assert world.steps("a") == ["implement", "review"]
    assert (world.file("a.txt"), world.touched()) == ("tidy", ["a.txt"])
    assert world.lines("gated")[1:] == [world.git("rev-parse", f"{BRANCH}^{{tree}}")]


def test_a_hook_that_rewrites_for_ever_is_stopped(world):
    world.hook("echo more >> a.txt")
    assert "rewrote files on each of 4 runs" in world.drain(code=3)


def test_what_a_hook_stages_outside_the_write_set_is_a_finding(world):
    world.hook("echo x > generated; git add generated")
    world.on("a.rule", rules(F1=False))
    world.drain()
    assert world.steps("a") == ["implement", "review", "rule"]
    assert "The write set was widened to generated." in world.message()


def test_a_hook_has_a_deadline(world):
    world.config(limits={"gate_minutes": 0.01, "fixes": 0})
    world.hook("sleep 600")
    assert "ran past limits.gate_minutes" in world.drain(code=3)


def test_the_gate_does_not_see_ignored_files_that_will_not_land(world):
    world.config(limits={"fixes": 0})
    world.hook("test -e needed.tmp")
    world.on("a.implement", "echo a > a.txt; touch needed.tmp")
    world.drain(code=3)
    assert world.landed() == []


@pytest.mark.parametrize("installed", [True, False])
def test_pre_commit_runs_whatever_skip_says(world, installed):
    (world.repo / ".git/hooks/pre-commit").unlink()
    world.commit(pre_commit_config("sh -c '! grep BAD \"$@\"' --"))
    if installed:
        subprocess.run(
            [sys.executable, "-m", "pre_commit", "install"], cwd=world.repo, env=world.env, check=True
        )
    world.env["SKIP"] = "check"
    world.on("a.implement", "echo BAD > a.txt")
    world.on("a.fix", "echo good > a.txt")
    world.drain()
    assert world.file("a.txt") == "good"


def test_what_a_hook_leaves_does_not_reach_the_next_node(world):
    world.hook("touch cache.tmp litter")
    world.graph(node("a"), node("b", "a", overlap=False))
    world.on("b.implement", 'ls > "$STAGE/found"', "echo b > b.txt")
    world.drain()
    assert sorted(world.lines("found")) == ["README", "a.txt"]


def test_an_ignored_hook_folder_is_carried_into_worktrees(world):
    """The layout that husky makes."""
    world.commit({".husky/pre-commit": "! git grep BAD -- '*.txt'\n"})
    runner = '#!/bin/sh\n[ "$HUSKY" = 0 ] || sh -e "$(dirname "$0")/../pre-commit"\n'
    world.write({".husky/_/.gitignore": "*", ".husky/_/pre-commit": runner})
    world.git("config", "core.hooksPath", ".husky/_")
    world.env["HUSKY"] = "0"
    world.on("a.implement", "echo BAD > a.txt")
    world.on("a.fix", "echo good > a.txt; rm -r .husky/_")
    world.drain()
    assert (world.file("a.txt"), world.touched()) == ("good", ["a.txt"])


def test_the_hook_is_fixed_when_the_drain_starts(world):
    world.config(limits={"fixes": 0})
    disarm = "printf '#!/bin/sh\\n' > \"$users_git/hooks/pre-commit\""
    world.on("a.implement", "echo BAD > a.txt", disarm)
    assert "a.txt:1:BAD" in world.drain(code=3)


@pytest.mark.parametrize("linked", [True, False])
def test_only_a_node_that_names_a_gate_file_may_change_it(world, linked):
    world.commit({"hooks/pre-commit": "#!/bin/sh\ntrue\n"})
    if linked:
        (world.repo / ".git/hooks/pre-commit").unlink()
        (world.repo / ".git/hooks/pre-commit").symlink_to("../../hooks/pre-commit")
    else:
        world.git("config", "core.hooksPath", "hooks")
    world.graph(node("a", writes="**"))
    world.on("a.implement", "echo '# edited' >> hooks/pre-commit")
    world.on("a.rule", rules(F1=False, F2=False))
    world.drain(code=3)
    world.resolve("a", "--accept")
    assert "cannot widen" in world.drain(code=3)
    world.graph(node("a", writes="hooks/pre-commit"))
    assert "waits for your approval" in world.drain(code=3)
    world.rootrun("approve", "graph.yaml", "a")
    world.drain()
    assert world.touched() == ["hooks/pre-commit"]


def test_commit_msg_hooks_apply_and_post_commit_does_not(world):
    world.hook(
        'grep -q ^feat: "$1" && sed /^Rootrun/d "$1" > m.tmp && echo Ticket: 7 | cat m.tmp - > "$1"',
        "commit-msg",
    )
    world.hook('touch "$STAGE/post"', "post-commit")
    world.on("a.fix", answer(status="ready", message="feat: add a"))
    output = world.drain()
    assert world.message().startswith("feat: add a\n")
    assert "Ticket: 7" in world.message()
    assert world.landed() == ["a"]
    assert not (world.stage / "post").exists()
    assert "fails on the untouched base" not in output


def test_commits_are_signed_where_signing_is_on(world):
    signer = world.root / "gpg"
    signer.write_text(
        '#!/bin/sh\ncat >/dev/null\ntest -e "$STAGE/unlocked" || exit 1\n'
        'printf "\\n[GNUPG:] SIG_CREATED \\n" >&2\necho SIGNED\n'
    )
    signer.chmod(0o755)
    world.git("config", "commit.gpgsign", "true")
    world.git("config", "gpg.program", str(signer))
    assert "failed to sign" in world.drain(code=2)
    assert not world.lines("turns")
    (world.stage / "unlocked").touch()
    world.drain()
    assert "gpgsig SIGNED" in world.git("cat-file", "commit", BRANCH)
    assert world.steps("a") == ["implement", "review"]


def test_a_gate_that_would_not_run_is_refused_before_any_turn(world):
    hook = world.repo / ".git/hooks/pre-commit"
    hook.chmod(0o644)
    assert "not executable" in world.drain(code=2)
    hook.unlink()
    assert "rootrun init" in world.drain(code=2)
    world.write(pre_commit_config("true"))
    assert "is not committed" in world.drain(code=2)
    world.commit(pre_commit_config("true"))
    world.write(pre_commit_config("false"))
    assert "is not committed" in world.drain(code=2)
    assert not world.lines("turns")
    world.commit(pre_commit_config("test -n"))
    world.drain()


def test_setup_and_included_files_serve_the_hook_and_are_never_committed(world):
    world.commit({".worktreeinclude": "secret.tmp\nloose\n"})
    world.write({"secret.tmp": "s", "other.tmp": "o", "loose": "not ignored"})
    world.config(setup="ln -sfn / node_modules; cat a.txt > built.tmp || true; echo noise >> README")
    world.hook("test -e secret.tmp -a -L node_modules -a ! -e other.tmp -a ! -e loose && cmp a.txt built.tmp")
    world.on("a.implement", "test -e secret.tmp && echo a > a.txt && git add -f .")
    world.drain()
    assert world.steps("a") == ["implement", "review"]
    assert world.touched() == ["a.txt"]


def test_a_failing_setup_stops_the_run_or_is_the_nodes_red(world):
    world.config(setup="echo no such tool; false")
    assert "no such tool" in world.drain(code=2)
    assert not world.lines("turns")
    world.config(setup="! git grep BROKEN")
    world.on("a.implement", "echo BROKEN > a.txt")
    world.on("a.fix", "echo good > a.txt")
    world.drain()
    assert "setup command" in world.request("a.fix")["gate_output"]


def test_the_gate_imports_the_worktree_and_not_an_editable_install(world):
    world.commit({"src/pkg/__init__.py": ""})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", world.repo / ".venv"], check=True)
    [site] = world.repo.glob(".venv/lib/*/site-packages")
    (site / "pkg.pth").write_text(f"{world.repo / 'src'}\n")
    world.hook(f"'{world.repo}/.venv/bin/python' -c 'import pkg'")
    world.config(limits={"fixes": 0})
    world.graph(node("a", writes="src/"))
    world.on("a.implement", "echo 1/0 > src/pkg/__init__.py")
    assert "ZeroDivisionError" in world.drain(code=3)


@local_only
def test_worktrees_are_pooled_and_clean_removes_them(world):
    world.graph(*(node(f"n{n}") for n in range(6)))
    world.drain("-j", "1")
    made = len(world.git("worktree", "list").splitlines()) - 1
    assert 2 <= made <= 4
    assert f"Removed {made} worktrees" in world.rootrun("clean")
    assert len(world.git("worktree", "list").splitlines()) == 1
    assert not list((world.root / "work trees").glob("*/*"))
