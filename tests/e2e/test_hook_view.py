"""What a hook can observe in a drain, compared with a plain `git commit` in a person's linked worktree."""

import pytest

from tests.support.world import BRANCH, answer, local_only, node, wait_for

PROBE = r"""
see() { name=$1; shift; sh -c "$*" 2>&1 | sed "s|^|$name: |"; }
{
see branch git symbolic-ref HEAD
see branch git branch --show-current
see branch git status --short --branch
see head git log -3 --format=%H
see upstream git rev-parse --abbrev-ref @{upstream}
see default git symbolic-ref refs/remotes/origin/HEAD
see describe git describe --tags
see refs "git for-each-ref --format='%(refname) %(symref)' | grep -v -e refs/stash -e refs/rootrun/"
see notes git notes show HEAD
see staged git diff --cached --name-status
see attributes git check-attr --all a.txt
see ignored git check-ignore personal
see linked 'test -f .git && git rev-parse --git-dir --git-common-dir | uniq | wc -l'
see worktrees 'git worktree list --porcelain | grep -m1 ^branch'
see toplevel 'test "$(git rev-parse --show-toplevel)" = "$PWD" && echo here'
see main 'cd "$(git rev-parse --git-common-dir)/.." && basename "$PWD" && cat .gitignore tool.tmp'
see common 'cd "$(git rev-parse --git-common-dir)" && cat mytool/state info/mytool hooks/helper'
see local git config --local team.local
see author 'echo "$GIT_AUTHOR_NAME <$GIT_AUTHOR_EMAIL>"'
see stash git stash list
see reflog 'git reflog show main | wc -l'
git config --list | grep -iv '^include' | sed 's/^\([^=]*\)=/config \1: /'
env | grep -v -e ^GIT_AUTHOR_DATE= -e ^PWD= -e ^OLDPWD= -e ^_= | sed 's/^\([^=]*\)=/variable \1: /'
} > "$STAGE/seen"
"""
# docs/gate.md lists the same differences.
DIFFERENT = {"stash", "reflog"}
DIFFERENT |= {f"variable {name}" for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_PREFIX", "SKIP", "PATH")}
DIFFERENT |= {
    f"variable {name}" for name in ("ROOTRUN_SLOT", "GIT_TERMINAL_PROMPT", "MISE_TRUSTED_CONFIG_PATHS")
}
DIFFERENT |= {f"config core.{key}" for key in ("fsmonitor", "sparsecheckout", "splitindex")}
DIFFERENT |= {
    f"config {key}" for key in ("gc.auto", "maintenance.auto", "submodule.recurse", "commit.gpgsign")
}


def seen(world):
    found = {}
    for name, _, value in (line.partition(": ") for line in world.lines("seen")):
        is_list = not name.startswith("config") or name.endswith(".many")
        found[name] = [*(found.get(name, []) if is_list else []), value]
    return found


@local_only
@pytest.mark.parametrize("mode", ["auto", "off"])
def test_a_hook_sees_what_it_would_in_a_linked_worktree_on_the_branch(world, mode):
    world.write({"README": "stashed\n", "tool.tmp": "the main checkout's tool"})
    world.write({f".git/{name}": f"{name}\n" for name in ("mytool/state", "info/mytool", "hooks/helper")})
    world.write({".git/info/attributes": "*.txt team=yes\n", ".git/info/exclude": "personal\n"})
    world.env |= {
        "SKIP": "x",
        "GIT_CONFIG_COUNT": "1",
        "GIT_CONFIG_KEY_0": "team.env",
        "GIT_CONFIG_VALUE_0": "1",
    }
    world.sh(f"""set -e; git stash -q; git tag v1; git notes add -m noted; git update-ref refs/pull/1/head @
        git remote add origin ../origin; git update-ref refs/remotes/origin/main @
        git symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main
        git config branch.{BRANCH}.remote origin; git config branch.{BRANCH}.merge refs/heads/main
        git config team.local 'a "quoted" \\ value'; git config team.many 1; git config --add team.many 2
        git config 'team.a "sub".section.key' x; git config --global team.global 1
        for name in folder branch other relative; do git config -f ~/$name team.$name 1; done
        git config -f ~/folder user.email work@example.com
        git config --global 'includeIf.gitdir:{world.repo}/.path' ~/folder
        git config 'includeIf.onbranch:rootrun/**.path' ~/branch
        git config includeIf.onbranch:main.path ~/other
        git config include.path ../../home/relative
        git config extensions.worktreeConfig true; git config --worktree team.worktree 1""")
    world.hook(PROBE)
    world.config(sandbox=mode)
    world.graph(node("a"))
    world.drain()
    ours = seen(world)
    world.sh(f"git worktree add -q -B {BRANCH} ../own main && cd ../own && echo a > a.txt && git add a.txt")
    world.git("commit", "-qm", "Mine", cwd=world.root / "own")
    theirs = seen(world)
    assert {f"config team.{key}" for key in ("folder", "branch", "relative", "worktree", "env")} < ours.keys()
    theirs["refs"].remove("refs/notes/rootrun ")  # made when the node landed
    different = {name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name)}
    assert different - {"variable TMPDIR"} == DIFFERENT


def test_a_graph_chooses_the_branch_that_the_hook_sees_and_that_commits_land_on(world):
    world.hook("git branch --show-current | grep -q ^feature/")
    world.hook('sed -i.old "1s|^|[$(git rev-parse --abbrev-ref HEAD)] |" "$1"', "prepare-commit-msg")
    world.graph(node("a"), branch="feature/x")
    assert "git merge feature/x" in world.drain()
    assert world.git("log", "-1", "--format=%s", "feature/x") == "[feature/x] Add a"
    assert (world.status()["branch"], world.git("branch", "--list", "rootrun/*")) == ("feature/x", "")

    world.graph(node("a"), node("b"), branch="feature/y")
    assert "git branch -m feature/x feature/y" in world.drain(code=2)
    world.git("branch", "-m", "feature/x", "feature/y")
    world.drain()
    assert (world.steps("a"), world.git("rev-list", "--count", "main..feature/y")) == (
        ["implement", "review"],
        "2",
    )


@pytest.mark.parametrize("flags", [(), ("--fresh",)])
def test_a_branch_that_holds_a_persons_work_is_not_taken_over(world, flags):
    world.git("switch", "-qc", "mine")
    world.commit({"mine.txt": ""})
    world.git("switch", "-q", "main")
    tip = world.git("rev-parse", "mine")
    world.graph(node("a"), branch="mine")
    assert "set `base: mine`" in world.drain(*flags, code=2)
    world.graph(node("a"), branch="mine", base=tip)
    assert "has commits of its own" in world.drain(*flags, code=2)
    world.graph(node("a"), branch="mine", base="mine")
    assert "cannot be both" in world.drain(*flags, code=2)
    world.graph(node("a"), branch="mine/more", base="mine")
    assert "in the way" in world.drain(*flags, code=2)
    world.graph(node("a"), branch="more", base="mine")
    world.drain(*flags)
    assert world.git("rev-parse", "mine", "more^").split() == [tip, tip]


def test_a_persons_branch_is_safe_after_a_run_of_the_same_name_was_merged(world):
    world.graph(node("a"))
    world.drain()
    world.sh(f"git merge -q {BRANCH} && git branch team/x && git switch -qc mine")
    world.commit({"mine.txt": ""})
    world.git("switch", "-q", "main")
    world.graph(node("b"), branch="mine")
    assert "has commits of its own" in world.drain("--fresh", code=2)
    world.graph(node("b"), branch="team")
    assert "team/x is in the way" in world.drain("--fresh", code=2)
    world.graph(node("b"), branch="team/x")
    world.drain("--fresh")


@pytest.mark.parametrize(
    "hook",
    [
        'for check in .git/hooks/pre-commit.d/*; do [ ! -x "$check" ] || "$check" || exit 1; done',
        'check="$(git rev-parse --git-dir)/hooks/pre-commit.d/x"; [ ! -x "$check" ] || "$check"',
        'check="$(git rev-parse --git-common-dir)/hooks/config.sh"; [ ! -f "$check" ] || . "$check"',
        'cd "$(git rev-parse --git-common-dir)/.." && ! grep BAD README',
    ],
)
def test_a_hook_that_is_written_for_the_main_checkout_checks_the_nodes_files(world, hook):
    for name in ("pre-commit.d/x", "config.sh"):
        world.hook("! grep BAD README", name)
    world.hook(hook)
    world.graph(node("a", writes="README"))
    world.on("a.implement", "echo BAD > README")
    world.on("a.fix", "echo good > README")
    world.drain()
    assert world.file("README") == "good"


@pytest.mark.parametrize("mode", ["auto", "off"])
def test_a_hook_may_write_to_its_large_cache_in_the_git_folder_without_changing_the_users(world, mode):
    world.write({f".git/lint/{number}": "" for number in range(200)})
    world.hook('cache="$(git rev-parse --git-dir)/lint"; mkdir -p "$cache" && touch "$cache/new"')
    world.config(sandbox=mode)
    world.graph(node("a"))
    world.drain()
    assert not (world.repo / ".git/lint/new").exists()


def test_a_global_hook_that_calls_the_repositorys_own_still_finds_it(world):
    chain = 'own="$(git rev-parse --git-common-dir)/hooks/pre-commit"; [ ! -x "$own" ] || exec "$own"'
    world.write({"../home/hooks/pre-commit": f"#!/bin/sh\n{chain}\n"})
    world.git("config", "--global", "core.hooksPath", "~/hooks")
    world.graph(node("a"))
    world.on("a.implement", "echo BAD > a.txt")
    world.on("a.fix", "echo good > a.txt")
    world.drain()
    assert world.file("a.txt") == "good"


@pytest.mark.parametrize("mode", ["auto", "off"])
def test_a_hook_that_opens_dot_git_as_a_folder_works_as_in_the_main_checkout(world, mode):
    world.config(sandbox=mode)
    world.commit({"check": "grep -q ^feat: .git/COMMIT_EDITMSG"})
    world.hook("sh check", "commit-msg")
    world.graph(node("a"))
    world.on("a.fix", answer(status="ready", message="feat: add a"))
    world.drain()
    assert world.steps("a") == ["implement", "review", "fix"]
    assert "directory" not in world.request("a.fix")["gate_output"]


@local_only
def test_a_drain_that_is_killed_while_dot_git_is_a_link_continues(world):
    world.hook('cat .git/HEAD && { test -e "$STAGE/in" || { touch "$STAGE/in"; sleep 600; }; }')
    world.graph(node("a"))
    drain = world.start()
    wait_for((world.stage / "in").exists)
    drain.kill()
    drain.wait()
    world.drain()
    assert (world.steps("a"), world.file("a.txt")) == (["implement", "review"], "a")
    assert "Removed 1 worktree" in world.rootrun("clean")
