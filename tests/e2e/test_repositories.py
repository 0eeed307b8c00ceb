"""Real hook managers, package managers and kinds of repository."""

import json
import os
import shutil
import sys

import anyio
import pytest

from rootrun.errors import RootrunError
from rootrun.git import committer
from rootrun.git.repo import Repo
from tests.support.world import BRANCH, SUPPORT, needs, node

NODE_MODULES = SUPPORT / "npm/node_modules"
CHECK = '#!/bin/sh\n! grep BAD "$@" && for f; do tr a-z A-Z < "$f" > "$f.tmp"; mv "$f.tmp" "$f"; done\n'
HOOK = {"id": "check", "name": "check", "entry": "./check", "language": "system", "files": "txt$"}
PRE_COMMIT = {".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [HOOK]}]})}
LEFTHOOK = {
    "lefthook.yml": "pre-commit:\n  commands:\n    check: {glob: '*.txt', run: './check {staged_files}'}\n"
}
HUSKY = {".husky/pre-commit": "lint-staged\n", ".lintstagedrc": '{"*.txt": "./check"}'}


@pytest.fixture(autouse=True)
def one_node(world):
    world.graph(node("a"))


@pytest.mark.parametrize("mode", ["auto", "off"])
@pytest.mark.parametrize(
    ("files", "install"),
    [
        pytest.param(PRE_COMMIT, "pre-commit install", id="pre-commit"),
        pytest.param(PRE_COMMIT, "prek install", id="prek"),
        pytest.param(LEFTHOOK, "lefthook install", id="lefthook"),
        pytest.param(
            HUSKY, "husky", id="husky", marks=needs(NODE_MODULES.exists(), "tests/support/npm installed")
        ),
    ],
)
def test_a_hook_manager_goes_red_rewrites_and_leaves_the_checkout_alone(world, files, install, mode):
    world.env["PATH"] += f"{os.pathsep}{NODE_MODULES / '.bin'}"
    (world.repo / ".git/hooks/pre-commit").unlink()
    world.commit(files | {"check": CHECK})
    world.sh(install)
    world.write({"README": "stashed\n"})
    world.git("stash", "-q")
    world.env |= {"SKIP": "check", "HUSKY": "0", "LEFTHOOK": "0"}
    world.config(sandbox=mode, setup=f"HUSKY= {install}")
    world.graph(node("a"), node("b"))
    world.on("a.implement", "echo BAD > a.txt")
    world.on("a.fix", "echo good > a.txt")

    def shared():
        files = [world.repo / ".git/config", *world.repo.glob(".git/hooks/*"), *world.repo.glob(".husky/_/*")]
        return [(file.read_bytes(), file.stat().st_mtime_ns) for file in files], world.git("stash", "list")

    before = shared()
    world.drain()
    assert shared() == before
    assert world.steps("a") == ["implement", "review", "fix"]
    assert (world.file("a.txt"), world.file("b.txt")) == ("GOOD", "B")
    assert len(world.touched()) == 1


def test_a_stub_with_nothing_behind_it_is_no_gate(world):
    (world.repo / ".git/hooks/pre-commit").unlink()
    world.write(LEFTHOOK)
    world.sh("lefthook install && rm lefthook.yml")
    assert "the repository has no lefthook.yml" in world.drain(code=2)
    world.commit(LEFTHOOK)
    world.hook('call_lefthook() { echo "Can\'t find lefthook in PATH"; }; call_lefthook')
    assert "find lefthook" in world.drain(code=2)
    assert world.landed() == []


@needs(shutil.which("git-lfs"), "git-lfs")
def test_lfs_files_are_real_in_worktrees_and_pointers_in_commits(world):
    world.sh("git lfs install --local && git lfs track '*.txt' && git add .gitattributes")
    world.commit({"old.txt": "old content\n"})
    world.hook("grep -q 'old content' old.txt && grep -q 'old content' a.txt && git diff --quiet")
    world.on("a.implement", "cat old.txt old.txt > a.txt")
    world.drain()
    assert world.touched() == ["a.txt"]
    assert world.file("a.txt").startswith("version https://git-lfs")
    world.git("merge", "-q", BRANCH)
    assert (world.repo / "a.txt").read_text() == "old content\n" * 2


def test_submodules_are_filled_and_pinned(world):
    add = "git -c protocol.file.allow=always submodule"
    world.sh(f"""cd .. && git init -q inner && git init -q lib
        cd inner && echo deep > f && git add f && git commit -qm inner
        cd ../lib && {add} add -q ../inner && git commit -qm lib
        cd '{world.repo}' && {add} add -q ../lib vendor/lib && {add} update -q --init --recursive
        git commit -qnm vendor && rm -rf ../lib ../inner""")
    config = (world.repo / ".git/config").read_text()
    world.hook("grep -qx deep vendor/lib/inner/f")
    world.on("a.implement", "cp vendor/lib/inner/f a.txt && echo changed > vendor/lib/inner/f")
    world.on("a.implement.2", "true")
    world.drain()
    assert "submodule vendor/lib were changed" in world.prompt("a.implement")
    assert (world.touched(), world.file("a.txt")) == (["a.txt"], "deep")
    assert (world.repo / ".git/config").read_text() == config
    assert world.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    "flags", ["--depth=1", "--filter=blob:none", "--sparse", "--filter=blob:none --sparse"]
)
def test_shallow_partial_and_sparse_clones(world, flags):
    world.commit({"deep/file": "old\n"})
    world.commit({"deep/file": "new\n"})
    world.git("config", "uploadpack.allowFilter", "true")
    world.git("clone", "-q", *flags.split(), world.repo.as_uri(), str(world.root / "clone"))
    world.repo = world.root / "clone"
    world.hook("test -e deep/file && git log -1")
    world.config()
    world.graph(node("a", writes="deep/"), node("b", "a"))
    world.on("a.implement", "echo more >> deep/file")
    world.drain()
    assert (world.landed(), world.file("deep/file")) == (["a", "b"], "new\nmore")


def test_a_treeless_clone_fetches_its_base(world):
    world.commit({"deep/file": "old\n"})
    world.git("tag", "old")
    world.commit({"deep/file": "new\n"})
    world.git("config", "uploadpack.allowFilter", "true")
    world.git("clone", "-q", "--filter=tree:0", world.repo.as_uri(), str(world.root / "clone"))
    world.repo = world.root / "clone"
    world.hook("true")
    world.config()
    world.graph(node("a", writes="deep/"), base="old")
    world.on("a.implement", "echo more >> deep/file")
    world.drain()
    assert world.file("deep/file") == "old\nmore"


@pytest.mark.parametrize(
    "command",
    [
        "git config core.splitIndex true && git update-index --split-index",
        "git sparse-checkout set --cone --sparse-index other",
        "git config core.repositoryFormatVersion 1 && git config extensions.preciousObjects true",
    ],
)
def test_other_formats_of_index_and_repository(world, command):
    world.commit({"deep/file": "1\n2\n3\n4\n5\n6\n7\n", "other/file": ""})
    world.sh(command)
    world.config(merge={"deep/file": "union"})
    world.graph(node("a"), node("b"))
    world.on("a.implement", "echo a >> deep/file")
    world.on("b.implement", "await 'landed deep/file && seen a.review'", "echo b >> deep/file")
    world.drain()
    assert sorted(world.file("deep/file").split()[-2:]) == ["a", "b"]


def test_an_unknown_extension_is_named(world):
    world.sh("git config core.repositoryFormatVersion 1 && git config extensions.noop-v1 true")
    output = world.drain(code=2)
    assert "noop-v1" in output
    assert "reftable" not in output


@pytest.mark.parametrize("content", ["a\r\nb\r\n", "a\r\nb\n"])
@pytest.mark.parametrize("edited", [False, True])
def test_a_file_that_is_older_than_its_eol_rule_changes_only_if_it_is_edited(world, content, edited):
    world.commit({"run.bat": content})
    world.commit({".gitattributes": "*.bat text eol=crlf\n"})
    world.graph(node("a", writes="a.txt run.bat"))
    world.on("a.implement", "echo a > a.txt; touch run.bat", "printf 'c\\r\\n' >> run.bat" if edited else "")
    world.drain()
    assert world.touched() == (["a.txt", "run.bat"] if edited else ["a.txt"])


@needs(shutil.which("git-crypt"), "git-crypt")
@pytest.mark.parametrize("mode", ["auto", "off"])
def test_git_crypt_files_are_plain_in_worktrees_and_encrypted_in_commits(world, mode):
    world.sh("git-crypt init")
    world.commit({".gitattributes": "*.env filter=git-crypt diff=git-crypt\n", "old.env": "old secret\n"})
    world.config(sandbox=mode)
    world.hook("grep -q secret old.env && git cat-file --filters :a.env | grep -q 'new secret'")
    world.graph(node("a", writes="a.env"))
    world.on("a.implement", "sed s/old/new/ old.env > a.env")
    world.drain()
    assert world.touched() == ["a.env"]
    assert world.succeeds(f"git show {BRANCH}:a.env | grep -aq GITCRYPT")
    world.git("merge", "-q", BRANCH)
    assert (world.repo / "a.env").read_text() == "new secret\n"


def test_a_sha256_repository_is_refused_by_name(world):
    shutil.rmtree(world.repo / ".git")
    world.git("init", "-q", "--object-format=sha256")
    assert "SHA-256" in world.drain(code=2)


@needs(shutil.which("ssh-keygen"), "ssh-keygen")
def test_ssh_signing_with_a_key_that_the_sandbox_hides(world):
    world.sh("""mkdir ~/.ssh && ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id
        echo "test@example.com $(cat ~/.ssh/id.pub)" > ~/signers
        git config gpg.format ssh && git config user.signingkey ~/.ssh/id && git config commit.gpgsign true
        git config gpg.ssh.allowedSignersFile ~/signers""")
    world.drain()
    assert world.git("log", "-1", "--format=%G?", BRANCH) == "G"


def test_signing_that_waits_for_a_passphrase_times_out_by_name(world, workspace, monkeypatch):
    world.write({"gpg.tmp": "#!/bin/sh\nsleep 600\n"})
    world.git("config", "commit.gpgsign", "true")
    world.git("config", "gpg.program", str(world.repo / "gpg.tmp"))
    monkeypatch.setattr(committer, "SIGNING_SECONDS", 0.5)
    repo = Repo(world.repo)
    head = repo.resolve("HEAD")
    with pytest.raises(RootrunError, match="Commit signing ran out of time"):
        anyio.run(committer.Committer(repo).commit, repo.tree(head), head, "x")


@pytest.mark.parametrize("setup", [[], "uv sync --frozen"], ids=["the checkout's venv", "its own venv"])
def test_a_uv_project_with_a_src_layout(world, setup):
    world.env |= {"UV_OFFLINE": "1", "UV_PYTHON": sys.executable}
    world.sh("uv init -q --lib --name pkg --vcs none --no-pin-python --no-workspace && uv sync -q")
    world.sh("echo __pycache__ >> .gitignore && git add --all && git commit -qnm pkg")
    world.env |= {
        "VIRTUAL_ENV": str(world.repo / ".venv"),
        "PATH": f"{world.repo}/.venv/bin:{world.env['PATH']}",
    }
    installed = {path: path.read_bytes() for path in world.repo.glob(".venv/lib/*/site-packages/*.pth")}
    world.hook("python -c 'import pkg; pkg.hello()'")
    world.config(setup=setup)
    world.graph(node("a", writes="src/"))
    world.on("a.implement", "echo 'def hi(): pass' > src/pkg/__init__.py")
    world.on("a.fix", "echo 'hello = hi' >> src/pkg/__init__.py")
    assert "ok    imports: Tests in a worktree would not import" in world.rootrun("doctor")
    world.drain()
    assert "no attribute 'hello'" in world.request("a.fix")["gate_output"]
    assert world.touched() == ["src/pkg/__init__.py"]
    assert all(path.read_bytes() == content for path, content in installed.items())


@needs(shutil.which("npm"), "npm")
def test_an_npm_workspace(world):
    world.env |= {
        "npm_config_offline": "true",
        "npm_config_audit": "false",
        "npm_config_update_notifier": "false",
    }
    world.commit(
        {
            ".gitignore": "/*.yaml\nnode_modules/\n",
            "package.json": '{"name": "root", "private": true, "workspaces": ["packages/*"]}',
            "packages/lib/package.json": '{"name": "lib", "version": "1.0.0"}',
            "packages/lib/index.js": "exports.old = () => 1\n",
            "packages/app/package.json": '{"name": "app", "dependencies": {"lib": "1.0.0"}}',
            "packages/app/index.js": "require('lib').old()\n",
        }
    )
    world.sh("npm install --silent && git add --all && git commit -qnm lock")
    world.hook("node packages/app")
    world.config(setup=f"ln -sfn '{world.repo}/node_modules' node_modules")
    assert "fail  imports" in world.rootrun("doctor", code=2)
    assert f"The hook passed, but code is imported from {world.repo}" in world.drain()
    world.config(setup="npm ci")
    world.graph(node("a", writes="packages/lib"))
    world.on("a.implement", "echo 'exports.renamed = () => 1' > packages/lib/index.js")
    world.on("a.fix", "echo 'exports.old = exports.renamed' >> packages/lib/index.js")
    world.drain("--fresh")
    assert "old is not a function" in world.request("a.fix")["gate_output"]
    assert world.touched() == ["packages/lib/index.js"]
