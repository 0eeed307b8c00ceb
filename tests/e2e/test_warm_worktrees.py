"""What stays in a worktree from node to node, and when `setup` runs again."""

import json
import os
import shutil
import signal
import sys
import zipfile

import pytest

from tests.support.world import SUPPORT, local_only, needs, node, sandboxed, wait_for

pytestmark = local_only
watches_reads = pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
GENERATE = 'echo run >> "$STAGE/setups"; mkdir -p gen; cp proto/* gen/'


@pytest.fixture(autouse=True)
def repository(world):
    ignored = "/*.yaml gen/ target/ build/ .turbo node_modules/ .venv *.pyc *.so"
    world.commit({".gitignore": ignored.replace(" ", "\n"), "proto/old": "", "proto/keep": "", "src/a": ""})


def in_turn(world, **edits):
    """These nodes use one worktree, one after the other."""
    ids = list(edits)
    world.graph(*(node(id, " ".join(ids[:n]), "src/ proto/") for n, id in enumerate(ids)), overlap=False)
    for id, edit in edits.items():
        world.on(f"{id}.implement", edit)


def test_caches_survive_and_other_output_does_not(world):
    world.config(caches="build/cache/")
    folders = "target build/cache build/out gen src/.turbo .venv not-ignored"
    tag = "touch target/CACHEDIR.TAG .venv/CACHEDIR.TAG not-ignored/CACHEDIR.TAG"
    make = f"for f in {folders}; do mkdir -p $f; touch $f/made; done"
    world.hook(f'find . -name made | sort > "$STAGE/found"; {make}; {tag}')
    in_turn(world, a="echo 1 > src/a", b="echo 2 > src/a")
    world.drain()
    assert world.lines("found") == ["./build/cache/made", "./src/.turbo/made", "./target/made"]
    assert world.touched() == ["src/a"]


def test_a_folder_that_setup_only_creates_keeps_the_hooks_output(world):
    world.config(setup="mkdir -p build; cat src/a")
    world.hook('echo run >> build/runs; cp build/runs "$STAGE"')
    in_turn(world, a="echo 1 > src/a", b="echo 2 > src/a")
    world.drain()
    assert world.lines("runs") == ["run", "run"]


@pytest.mark.parametrize("edit", ["echo N=2 > src/pkg/m.py; touch -r src/a src/pkg/m.py", "rm src/pkg/m.py"])
def test_bytecode_survives_but_never_stands_in_for_its_source(world, edit):
    world.commit({"src/pkg/m.py": "N=1\n", "src/other.py": ""})
    world.config(limits={"fixes": 0})
    imports = "import other, pkg, os; assert not os.path.exists('pkg/m.py') or __import__('pkg.m').m.N == 1"
    world.hook(f'cd src; ls __pycache__ >> "$STAGE/kept"; touch -r a pkg/m.py -c; python3 -c "{imports}"')
    in_turn(world, a="echo 1 > proto/keep", b=edit)
    world.drain(code=3)
    assert world.landed() == ["a"]
    assert world.lines("kept")[0].startswith("other.")


@watches_reads
@pytest.mark.parametrize(
    ("edit", "runs"),
    [
        ("echo 2 > src/a; touch src/new", 1),
        ("echo 2 > proto/keep", 2),
        ("touch proto/new", 2),
        ("echo 2 > src/a; echo by hand > gen/keep", 2),
        ("echo 2 > src/a; rm -r gen", 2),
    ],
)
def test_setup_runs_again_only_if_its_input_or_output_changed(world, edit, runs):
    world.config(setup=GENERATE)
    world.hook("diff -r proto gen")
    in_turn(world, a="echo 1 > src/a", b=edit)
    world.drain()
    assert len(world.lines("setups")) == runs


@pytest.mark.parametrize("setup", ["git grep -h --cached . -- src/a > gen/a", "make -s"])
def test_setup_that_reads_through_git_or_by_dates_runs_again(world, setup):
    world.commit(
        {"src/a": "0\n", "Makefile": "all: target/a\n\tcp target/a gen/a\ntarget/a: src/a\n\tcp $< $@\n"}
    )
    world.config(setup=f"mkdir -p gen target; touch target/CACHEDIR.TAG; {setup}")
    world.hook("cmp src/a gen/a")
    in_turn(world, a="echo 1 > proto/keep", b="echo 2 > src/a")
    world.drain()
    assert world.steps("b") == ["implement", "review"]


def test_stale_generated_code_does_not_pass(world):
    world.config(setup=GENERATE, limits={"fixes": 0})
    world.hook("test -f gen/old")
    in_turn(world, a="rm proto/old")
    world.drain(code=3)
    assert world.landed() == []


def test_dependencies_stay_with_what_their_installer_builds_only_once(world):
    install = 'mkdir node_modules; touch built.so; echo >> "$STAGE/installs"'
    world.config(setup=f"cat src/a; test -d node_modules || {{ {install}; }}")
    world.hook("test -f built.so")
    in_turn(world, **{id: f"echo {id} > src/a" for id in "abc"})
    world.drain()
    assert len(world.lines("installs")) == 2


def test_a_drain_that_is_killed_during_setup_runs_it_again(world):
    hang = 'test -e "$STAGE/go" || test ! -s proto/keep || { touch "$STAGE/in"; sleep 600; }'
    world.config(setup=f"mkdir -p gen; {hang}; {GENERATE}")
    world.hook("diff -r proto gen")
    in_turn(world, a="echo 1 > proto/keep")
    drain = world.start()
    wait_for((world.stage / "in").exists)
    drain.send_signal(signal.SIGKILL)
    drain.wait()
    (world.stage / "go").touch()
    world.drain()
    assert (world.steps("a"), world.touched()) == (["implement", "review"], ["proto/keep"])


def assert_linked_to_the_store(world, setup, pattern):
    world.config(setup=setup, sandbox="required")
    world.hook(f'stat -L -c %i {pattern} > "$STAGE/inode"')
    world.sh("git add --all && git commit -qnm Install")
    in_turn(world, a="echo 1 > src/a")
    world.drain()
    [by_hand] = world.repo.glob(pattern)
    assert world.lines("inode") == [str(by_hand.stat().st_ino)]


@sandboxed
@watches_reads
@needs(shutil.which(SUPPORT / "npm/node_modules/.bin/pnpm"), "pnpm")
def test_pnpm_keeps_its_hard_links(world):
    world.env |= {"npm_config_offline": "true", "CI": "1"}
    world.env["PATH"] += f"{os.pathsep}{SUPPORT / 'npm/node_modules/.bin'}"
    world.write(
        {"../package/package.json": '{"name": "dep", "version": "1.0.0"}', "../package/index.js": "1"}
    )
    world.write({"package.json": json.dumps({"dependencies": {"dep": "file:dep.tgz"}})})
    world.sh("tar czf dep.tgz -C .. package && pnpm install --silent --no-frozen-lockfile")
    world.git("add", "-f", "pnpm-lock.yaml")
    assert_linked_to_the_store(world, "pnpm install --frozen-lockfile", "node_modules/dep/index.js")


@sandboxed
@watches_reads
def test_uv_keeps_its_hard_links(world):
    world.env |= {"UV_OFFLINE": "1", "UV_PYTHON": sys.executable}
    with zipfile.ZipFile(wheel := world.root / "dep-1-py3-none-any.whl", "w") as archive:
        archive.writestr("dep.py", "N = 1\n")
        archive.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        archive.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("dep-1.dist-info/RECORD", "")
    world.sh(f"uv init -q --bare --name app --no-workspace && uv add -q {wheel}")
    assert_linked_to_the_store(world, "uv sync --frozen", ".venv/lib/*/site-packages/dep.py")


def test_setup_runs_again_for_a_new_file_that_it_finds_without_listing_its_folder(world):
    world.commit({"src/one/schema": "1", "src/two/other": "", "make.sh": "cat src/*/schema > gen/all"})
    world.config(setup="mkdir gen; sh make.sh")
    world.hook("cat src/*/schema | cmp - gen/all")
    in_turn(world, a="echo 2 > src/two/schema")
    world.drain()
    assert world.steps("a") == ["implement", "review"]


@pytest.mark.parametrize("path", ["dep/index.js", "@scope/new/index.js"])
def test_an_agents_changes_to_npms_packages_do_not_reach_the_hook(world, path):
    world.config(setup="rm -rf node_modules; mkdir -p node_modules/dep node_modules/@scope/old")
    world.hook(f"test ! -e node_modules/{path}")
    in_turn(world, a=f"echo 1 > src/a; mkdir -p node_modules/@scope/new; touch node_modules/{path}")
    world.drain()
    assert world.steps("a") == ["implement", "review"]


@pytest.mark.parametrize("where", ["hook", "setup"])
def test_output_that_a_cache_counts_on_is_made_again(world, where):
    """As Cargo does not run a build script again for a file that has been deleted."""
    build = "test -d target || { mkdir target; touch target/CACHEDIR.TAG built.so; }"
    world.config(setup=f"cat src/a; {build}" if where == "setup" else [])
    world.hook(f"{build if where == 'hook' else ':'}; cat built.so")
    in_turn(world, a="echo 1 > src/a", b="echo 2 > src/a")
    world.drain()
    in_turn(world, a="", b="", c="echo 3 > src/a")
    world.drain()
    assert [turn for turn in world.lines("turns") if turn.endswith("fix")] == []


@watches_reads
@needs((SUPPORT / "npm/node_modules").exists(), "tests/support/npm installed")
def test_huskys_files_do_not_make_setup_run_again(world):
    world.commit({".husky/pre-commit": "true"})
    world.sh(str(SUPPORT / "npm/node_modules/.bin/husky"))
    world.config(setup=GENERATE)
    in_turn(world, a="echo 1 > src/a", b="echo 2 > src/a")
    world.drain()
    assert len(world.lines("setups")) == 1
