"""The offered gate, in real repositories with the real tools."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.world import ROOT, needs_tool, tool

GATE = ROOT / "hooks/gate.py"
TOOLS = Path(sys.executable).parent
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")


class Repo:
    def __init__(self, path, env):
        self.path, self.env = path, env

    def run(self, *command, **env):
        done = subprocess.run(command, cwd=self.path, env=self.env | env, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    def git(self, *args):
        code, output = self.run("git", *args)
        assert code == 0, output
        return output.strip()

    def write(self, files):
        for name, text in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)

    def stage(self, files):
        self.write(files)
        self.git("add", "-A")

    def start(self, files):
        self.path.mkdir()
        self.git("init")
        self.stage({".gitignore": ".venv\nbuild\n", **files})
        self.git("commit", "-m", "Start")

    def gate(self, **env):
        return self.run(sys.executable, GATE, **env)

    def commit(self, *args):
        hook = self.path / self.git("rev-parse", "--git-path", "hooks/pre-commit")
        shutil.copy(GATE, hook)
        return self.run("git", "commit", "-qm", "Change", *args)

    def selected(self, **env):
        """The packages that the gate picks. With no tools to find, it names each one and runs nothing."""
        folder = self.path.parent / "only-git"
        if not folder.exists():
            folder.mkdir()
            (folder / "git").symlink_to(shutil.which("git"))
        code, output = self.gate(PATH=str(folder), GIT_INDEX_FILE=".git/index", **env)
        assert code == 1
        self.output = output
        return {line.removeprefix("FAIL ").split(":")[0] for line in output.splitlines()}


@pytest.fixture
def repo(tmp_path):
    (tmp_path / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    env = {
        "HOME": str(tmp_path),
        "PATH": f"{TOOLS}{os.pathsep}{os.environ['PATH']}",
        "GIT_CONFIG_NOSYSTEM": "1",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "npm_config_update_notifier": "false",
    }
    return Repo(tmp_path / "a repo", env)


def project(name, *dependencies):
    return f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {json.dumps(dependencies)}\n'


def scripts(**commands):
    return json.dumps({"scripts": commands})


def check_of(module):
    return f"import {module}\n\n\ndef test_value():\n    assert {module}.VALUE == 1\n"


def verdicts(output):
    return [line for line in output.splitlines() if line.startswith(("ok   ", "FAIL "))]


# middle imports base without declaring it; top declares middle under another spelling.
CHAIN = {
    "base/pyproject.toml": project("acme-base"),
    "base/src/bedrock/__init__.py": "VALUE = 1\n",
    "base/src/loose.py": "SPARE = 2\n",
    "middle/setup.cfg": "[metadata]\nname = acme-glue\n",
    "middle/mortar.py": "import bedrock\n\nVALUE = bedrock.VALUE\n",
    "middle/tests/test_mortar.py": check_of("mortar"),
    "top/pyproject.toml": project("acme-top", "Acme_Glue>=1"),
    "top/roof.py": "",
    "alone/setup.py": "",
    "alone/island.py": "",
}
ALL = {"base", "middle", "top", "alone"}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("base/src/bedrock/__init__.py", {"base", "middle", "top"}),
        ("middle/données 1.txt", {"middle", "top"}),
        ("alone/island.py", {"alone"}),
        ("pyproject.toml", ALL),
        ("uv.lock", ALL),
        ("shared/settings.json", ALL),
    ],
)
def test_a_change_selects_its_package_and_dependents(repo, path, expected):
    repo.start(CHAIN)
    repo.stage({path: "# changed\n"})
    assert repo.selected() == expected


def test_nothing_staged_selects_everything(repo):
    repo.start(CHAIN)
    assert repo.selected() == ALL


def test_a_rename_selects_both_sides_and_users_of_the_old_name(repo):
    repo.start(CHAIN | {"user/setup.py": "import loose\n"})
    repo.git("mv", "base/src/loose.py", "alone/moved.py")
    assert repo.selected() == ALL | {"user"}


def test_links_and_inherited_configuration_are_dependencies(repo):
    repo.start(CHAIN | {"conftest.py": "import roof\n"})
    (repo.path / "middle/link.txt").symlink_to("../alone/island.py")
    repo.stage({})
    repo.git("commit", "-m", "Link")
    repo.stage({"alone/island.py": "# changed\n"})
    assert repo.selected() == ALL | {"."}


def test_a_range_of_commits_is_honoured(repo):
    repo.start(CHAIN)
    repo.stage({"top/roof.py": "# changed\n"})
    repo.git("commit", "-m", "Change")
    assert repo.selected(PRE_COMMIT_FROM_REF="HEAD~", PRE_COMMIT_TO_REF="HEAD") == {"top"}
    code, output = repo.gate(PRE_COMMIT_FROM_REF="absent", PRE_COMMIT_TO_REF="HEAD")
    assert code == 1
    assert output.startswith("gate: git diff failed:")


def test_a_missing_tool_fails_with_a_next_step(repo):
    repo.start({"app.py": ""})
    assert repo.selected() == {"."}
    assert repo.output == "".join(
        f"FAIL .: {tool}: {tool} not found. Install it in .venv or on PATH, then retry.\n"
        for tool in ("ruff", "mypy", "pytest")
    )


@pytest.mark.parametrize(("lock", "manager"), [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn")])
def test_the_lockfile_picks_the_package_manager(repo, lock, manager):
    repo.start({lock: "", "web/package.json": scripts(test="true")})
    assert repo.selected() == {"web"}
    assert f"{manager} not found" in repo.output


@pytest.mark.parametrize(
    "files",
    [
        {"main.go": "", ".rootrun/gate.py": ""},
        {"pyproject.toml": project("empty")},
        {"package.json": scripts(test='echo "Error: no test specified" && exit 1')},
    ],
)
def test_a_repository_with_nothing_to_check_fails(repo, files):
    repo.start(files)
    assert repo.gate() == (
        1,
        "gate: nothing to check. Add Python, Rust or Go code, or a lint, typecheck or test script.\n",
    )


def test_a_broken_package_json_is_named(repo):
    repo.start({"web/package.json": "{"})
    code, output = repo.gate()
    assert code == 1
    assert output.startswith("gate: web/package.json is not valid JSON")


def test_each_python_tool_can_fail(repo):
    repo.start({"app.py": "import os\n\nVALUE: int = ''\n", "tests/test_app.py": check_of("app")})
    code, output = repo.gate()
    assert (code, verdicts(output)) == (1, ["FAIL .: ruff", "FAIL .: mypy", "FAIL .: pytest"])
    assert "app.py:3: error" in output


def test_mypy_keeps_its_configured_files_and_strictness(repo):
    config = '[tool.mypy]\nstrict = true\nfiles = ["app.py"]\n'
    repo.start({"pyproject.toml": config, "app.py": "import absent\n", "other.py": "X: int = ''\n"})
    _, output = repo.gate()
    assert "[import-not-found]" in output
    assert "other.py:" not in output


def test_the_root_leaves_out_nested_packages_fixtures_and_build_output(repo):
    repo.start(
        {
            "pyproject.toml": project("outer"),
            "src/outer/__init__.py": "VALUE = 1\n",
            "tests/unit/conftest.py": "",
            "tests/slow/conftest.py": "",
            "tests/fixtures/demo/pyproject.toml": project("demo"),
            "tests/fixtures/demo/test_demo.py": "not python at all\n",
            "build/lib/stale.py": "not python at all\n",
            "inner/pyproject.toml": project("inner"),
            "inner/test_inner.py": "import os\n\nX: int = ''\nraise ValueError\n",
        }
    )
    code, output = repo.gate()
    assert code == 1
    assert verdicts(output) == [
        *("ok   .: ruff", "ok   .: mypy", "ok   .: pytest (no tests)"),
        *("FAIL inner: ruff", "FAIL inner: mypy", "FAIL inner: pytest"),
    ]


def test_deleting_a_package_fails_its_dependents(repo):
    repo.start({name: text for name, text in CHAIN.items() if name.startswith(("base", "middle"))})
    repo.stage({"middle/notes.txt": ""})
    assert repo.commit() == (0, "ok   middle: ruff\nok   middle: mypy\nok   middle: pytest\n")
    shutil.rmtree(repo.path / "base")
    code, output = repo.commit("--all")
    assert code == 1
    assert "FAIL middle: pytest" in output
    assert "No module named 'bedrock'" in output


def test_a_linked_worktree_tests_its_own_code_without_hook_variables(repo):
    clean = "import os\n\n\ndef test_env():\n    assert not {'GIT_DIR', 'GIT_INDEX_FILE'} & set(os.environ)\n"
    repo.start(
        {"src/app/__init__.py": "VALUE = 0\n", "tests/test_app.py": check_of("app"), "test_env.py": clean}
    )
    (repo.path / ".venv").symlink_to(TOOLS.parent)
    repo.git("worktree", "add", "../linked")
    # An editable install is an entry like this one on sys.path.
    installed = {"PYTHONPATH": str(repo.path / "src"), "PATH": os.defpath}
    linked = Repo(repo.path.parent / "linked", repo.env | installed)
    linked.env["PATH"] += os.pathsep + os.path.dirname(os.path.realpath(sys.executable))
    linked.stage({"src/app/__init__.py": "VALUE = 1\n"})
    assert linked.commit() == (0, "ok   .: ruff\nok   .: mypy\nok   .: pytest\n")
    assert linked.git("status", "--short") == ""
    linked.git("rm", "-r", "src")
    code, output = linked.commit()
    assert code == 1
    assert "No module named 'app'" in output


@needs_npm
def test_npm_scripts_run_once_for_changed_packages_and_dependents(repo):
    repo.start(
        {
            "package.json": scripts(test="npm test --workspaces"),
            "one/package.json": json.dumps({"name": "@acme/ui", "scripts": {"lint": "true"}}),
            "two/package.json": scripts(typecheck="true", test="absent-test-runner"),
            "two/index.js": "require('@acme/ui')\n",
            "three/package.json": scripts(test="false"),
        }
    )
    repo.stage({"one/index.js": ""})
    code, output = repo.commit()
    assert (code, verdicts(output)) == (1, ["ok   one: lint", "ok   two: typecheck", "FAIL two: test"])
    assert "Run `npm install`" in output


def test_the_published_hook_narrows_a_commit_but_not_all_files(repo):
    source = Repo(repo.path.parent / "published", repo.env)
    source.start({name: (ROOT / name).read_text() for name in (".pre-commit-hooks.yaml", "hooks/gate.py")})
    shutil.copymode(GATE, source.path / "hooks/gate.py")
    source.git("commit", "-am", "Make it executable")
    hook = {"repo": str(source.path), "rev": source.git("rev-parse", "HEAD")}
    repo.start(
        {
            ".pre-commit-config.yaml": json.dumps({"repos": [hook | {"hooks": [{"id": "rootrun-gate"}]}]}),
            "green/setup.py": "",
            "red/setup.py": "import os\n",
        }
    )
    assert repo.run("pre-commit", "install")[0] == 0
    repo.stage({"green/leaf.py": ""})
    code, output = repo.run("pre-commit", "run", "--all-files")
    assert code == 1
    assert "FAIL red: ruff\n`ruff check" in output
    assert "Passed" in repo.git("commit", "-m", "Change")


@needs_tool("cargo")
def test_a_change_to_a_crate_fails_the_crates_that_use_it(repo):
    def crate(name, more=""):
        return f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}'

    repo.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
    repo.start(
        {
            ".gitignore": "target\nCargo.lock\n",
            "Cargo.toml": '[workspace]\nmembers = ["numbers", "app", "lone"]\nresolver = "2"\n',
            "numbers/Cargo.toml": crate("numbers"),
            "numbers/src/lib.rs": "pub const N: u8 = 1;\n",
            "app/Cargo.toml": crate("app", '[dependencies]\nnumbers = { path = "../numbers" }\n'),
            "app/src/lib.rs": "#[test]\nfn is_one() {\n    assert_eq!(numbers::N, 1);\n}\n",
            "lone/Cargo.toml": crate("lone"),
            "lone/src/lib.rs": "",
        }
    )
    repo.stage({"numbers/src/lib.rs": "pub const N: u8 = 2;\n"})
    code, output = repo.commit()
    assert (code, "FAIL app: cargo test" in output, "ok   numbers: cargo test" in output) == (1, True, True)
    assert "lone:" not in output


@needs_tool("go")
@pytest.mark.slow
def test_a_go_module_is_vetted_and_tested(repo):
    repo.env["PATH"] += f"{os.pathsep}{Path(tool('go')).parent}"
    repo.env |= {"CGO_ENABLED": "0", "GOCACHE": str(ROOT / ".pytest_cache/go"), "GOTOOLCHAIN": "local"}
    test = (
        'package m\n\nimport "testing"\n\nfunc TestN(t *testing.T) {\n\tif N != 1 {\n\t\tt.Fail()\n\t}\n}\n'
    )
    repo.start({"go.mod": "module m\n", "m.go": "package m\n\nvar N = 1\n", "m_test.go": test})
    repo.stage({"m.go": "package m\n\nvar N = 2\n"})
    code, output = repo.commit()
    assert (code, "ok   .: go vet" in output, "FAIL .: go test" in output) == (1, True, True)


def test_a_commit_is_narrowed_without_the_index_variable(repo):
    """As in a drain."""
    repo.start({f"{name}/{file}": "" for name in ("one", "two") for file in ("setup.py", f"{name}.py")})
    repo.stage({"one/one.py": "N = 1\n"})
    output = repo.gate(GIT_AUTHOR_DATE="@0 +0000")[1]
    assert ("one: ruff" in output, "two: ruff" in output) == (True, False)
