#!/usr/bin/env python3
"""Lint, type-check and test the packages that a commit changes, and those that depend on them.

This file is copied into other repositories, so it keeps to Python 3.9 and the standard library.
"""

from __future__ import annotations

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

ROOT = Path()
PYTHON = ("pyproject.toml", "setup.py", "setup.cfg")
COMPILED = {".rs": "Cargo.toml", ".go": "go.mod"}
MANIFESTS = (*PYTHON, "package.json", *COMPILED.values())
LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
NOT_PACKAGES = {"test", "tests", "__tests__", "testdata", "fixtures", "__fixtures__", "node_modules"}

# PYTHONPATH alone is not enough: a module deleted here would still import from the installed checkout.
PLUGIN = """
import os, sys
def here(path):
    real = os.path.realpath(path) + "/"
    if real.startswith(tuple(os.path.realpath(p) + "/" for p in (sys.prefix, sys.base_prefix))):
        return path
    top = max((c for c in CHECKOUTS if real.startswith(c + "/")), key=len, default="")
    return HERE + real[len(top):-1] if top else path
sys.path[:] = map(here, sys.path)
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__") and hasattr(module, "MAPPING"):  # setuptools' import finder
        module.MAPPING = {key: here(path) for key, path in module.MAPPING.items()}
"""


def git(*args: str) -> str:
    done = subprocess.run(["git", *args], capture_output=True)
    if done.returncode > 1:  # 1 is grep finding nothing.
        sys.exit(f"gate: git {args[0]} failed: {os.fsdecode(done.stderr).strip()}")
    return os.fsdecode(done.stdout)


def paths(command: str, *args: str) -> list[Path]:
    return [Path(name) for name in git(command, "-z", *args).split("\0") if name]


def read(folder: Path, *names: str) -> str:
    return "\n".join((folder / n).read_text("utf-8-sig", "replace") for n in names if (folder / n).is_file())


def nearest(path: Path, folders: Collection[Path]) -> Path:
    return next((folder for folder in (path, *path.parents) if folder in folders), ROOT)


def changes() -> list[Path]:
    """The changed paths, with both sides of a rename. None at all means: check everything."""
    old, new = os.environ.get("PRE_COMMIT_FROM_REF"), os.environ.get("PRE_COMMIT_TO_REF")
    # pre-commit does not tell hooks about --all-files, so trust the index only while git is committing.
    # Git gives its hooks both of these variables, and rootrun removes the first.
    if not (old and new) and os.environ.keys().isdisjoint({"GIT_INDEX_FILE", "GIT_AUTHOR_DATE"}):
        return []
    return paths("diff", "--name-only", "--no-renames", f"{old}...{new}" if old and new else "--cached", "--")


class Repository:
    def __init__(self) -> None:
        self.files = [file for file in paths("ls-files") if os.path.lexists(file)]
        found = [file for file in self.files if file.name in MANIFESTS]
        self.fixtures = {m.parent for m in found if NOT_PACKAGES.intersection(m.parts[:-2])}
        # The root always counts, so that Python code without a manifest is checked too.
        self.python = {ROOT, *(m.parent for m in found if m.name in PYTHON)} - self.fixtures
        self.node = {m.parent for m in found if m.name == "package.json"} - self.fixtures
        self.compiled = {
            suffix: {m.parent for m in found if m.name == name and "vendor" not in m.parts} - self.fixtures
            for suffix, name in COMPILED.items()
        }
        self.packages = self.python.union(self.node, *self.compiled.values())

    def owner(self, path: Path) -> Path:
        by_suffix = {".py": self.python, ".pyi": self.python, **self.compiled}
        return nearest(path, by_suffix.get(path.suffix, self.packages))

    def within(self, folder: Path) -> set[Path]:
        return {package for package in self.packages if package.is_relative_to(folder)}

    def sources(self, package: Path, files: list[Path]) -> list[Path]:
        code = [f for f in files if f.suffix in (".py", ".pyi") and self.owner(f) == package]
        code = [f.relative_to(package) for f in code if nearest(f, self.fixtures) == ROOT]
        return [f for f in code if not any(part.startswith(".") for part in f.parts)]

    def dependents(self, package: Path, changed: list[Path]) -> set[Path]:
        """Any mention of a package's name, folder or modules counts, since imports often go undeclared."""
        code = self.sources(package, self.files + changed)
        names = {re.split(r"[/.]", re.sub(r"^(src|lib|python)/", "", str(file)))[0] for file in code}
        names -= {"test", "tests", "conftest", "setup", "docs", "__init__", "__main__"}
        names |= {package.name, *re.findall(r"\bname\W*?[=:]\W*([\w./-]+)", read(package, *MANIFESTS))}
        names |= set(re.findall(r"(?m)^module\s+(\S+)", read(package, "go.mod")))
        words = ["[^[:alnum:]]+".join(re.findall(r"[^\W_]+", name)) for name in names]
        pattern = "|".join(filter(None, words))
        users = paths("grep", "--no-color", "-lIiwE", f"_*({pattern})_*") if pattern else []
        links = [file for file in self.files if file.is_symlink()]
        users += [f for f in links if self.owner(Path(os.path.relpath(os.path.realpath(f)))) == package]
        # An enclosing package.json may run this package's tests without naming it.
        found = {self.owner(file) for file in users} | self.node.intersection(package.parents)
        inherited = [file for file in users if file.name == "conftest.py" or file.match("tsconfig*.json")]
        # A member may inherit a dependency from its workspace under another name.
        inherited += [f for f in users if f.name == "Cargo.toml" and "package =" in read(f.parent, f.name)]
        return found.union(*(self.within(file.parent) for file in inherited))

    def affected(self, changed: list[Path]) -> set[Path]:
        # A changed manifest may rename or delete a package, whose old name is then nowhere to be found.
        if not changed or any(path.name in MANIFESTS for path in changed):
            return self.packages
        found = {package for path in changed for package in self.within(self.owner(path))}
        seen: set[Path] = set()
        while found != seen and found != self.packages:
            package = min(found - seen)
            seen.add(package)
            found |= self.dependents(package, changed)
        return found

    def python_checks(self, package: Path) -> Iterator[tuple[str, list[str]]]:
        code = self.sources(package, self.files)
        if not code:
            return
        yield "ruff", ["ruff", "check", "--force-exclude", "--", *map(str, code)]
        nested = self.python - {package}
        untracked = paths("ls-files", "--others", "--directory")
        skip = [p.relative_to(package) for p in (*nested, *self.fixtures, *untracked) if package in p.parents]
        mypy = ["mypy", *(f"--exclude=^{re.escape(str(p))}(/|$)" for p in skip if p.name != "__pycache__")]
        configs = [read(p, "mypy.ini", ".mypy.ini", *PYTHON) for p in (package, *package.parents)]
        if not re.search(r"(?m)^\[(tool\.)?mypy\]", "\n".join(configs)):
            mypy.append("--ignore-missing-imports")
        if not re.search(r"(?m)^\[(tool\.)?mypy\].*\n((?!\[).*\n)*(files|packages|modules) *=", configs[0]):
            mypy += ["--explicit-package-bases", "--follow-imports=silent", "."]
        yield "mypy", mypy
        # A folder such as tests/integration may hold both a manifest and real tests.
        ignored = [*nested, *(p for p in self.fixtures if re.search("fixture|data", str(p)))]
        flags = [f"--ignore={p.relative_to(package)}" for p in ignored if package in p.parents]
        yield "pytest", ["pytest", "-q", "--tb=short", "-p", "rootrun_this_checkout", *flags]

    def node_checks(self, package: Path) -> Iterator[tuple[str, list[str]]]:
        if package not in self.node:
            return
        try:
            scripts = json.loads(read(package, "package.json")).get("scripts") or {}
        except ValueError as error:
            sys.exit(f"gate: {package / 'package.json'} is not valid JSON: {error}. Fix it and retry.")
        locks = (LOCKS[n] for p in (package, *package.parents) for n in LOCKS if (p / n).exists())
        manager = next(locks, "npm")
        for name in ("lint", "typecheck", "test"):
            script = scripts.get(name, "")
            # A script that only forwards to the workspaces would check them twice.
            forwards = {name, "--workspaces"}, {name, "pnpm", "-r"}, {name, "turbo"}, {name, "lerna"}
            repeats = any(f <= set(script.split()) for f in forwards) and not re.search("[&;|]", script)
            if script and "no test specified" not in script and not repeats:
                yield name, [manager, "run", name]

    def compiled_checks(self, package: Path) -> Iterator[tuple[str, list[str]]]:
        # A manifest that only defines a workspace has no code. Its members are packages of their own.
        if package in self.compiled[".rs"] and "[package]" in read(package, "Cargo.toml"):
            lint = "clippy" if succeeds("cargo", "clippy", "--version") else "check"
            yield f"cargo {lint}", ["cargo", lint, "--quiet", "--all-targets"]
            yield "cargo test", ["cargo", "test", "--quiet"]
        sources = (file for file in self.files if file.suffix == ".go")
        if package in self.compiled[".go"] and package in map(self.owner, sources):
            yield "go vet", ["go", "vet", "./..."]
            yield "go test", ["go", "test", "./..."]

    def checks(self) -> dict[Path, list[tuple[str, list[str]]]]:
        kinds = (self.python_checks, self.node_checks, self.compiled_checks)
        return {package: [check for kind in kinds for check in kind(package)] for package in self.packages}

    def environment(self, package: Path, tool: str, plugins: str) -> dict[str, str]:
        hook = r"GIT_(?!SSH|SSL|CONFIG_(GLOBAL|SYSTEM|NOSYSTEM))|PRE_COMMIT_(FROM|TO)_REF"
        env = {key: value for key, value in os.environ.items() if not re.match(hook, key)}
        bare = {p for p in self.python if (p / "src").is_dir() and not (p / "src/__init__.py").exists()}
        roots = [p / "src" if p in bare else p for p in (package, *sorted(self.python))]
        search = [str(p.resolve()) for p in (roots[0], package, *roots[1:])]
        variable = {"mypy": "MYPYPATH", "pytest": "PYTHONPATH"}.get(tool)
        if variable:
            env[variable] = os.pathsep.join(filter(None, [*search, plugins, env.get(variable)]))
        elif tool in LOCKS.values():
            env["CI"] = "1"  # Keeps test runners out of watch mode.
        return {**env, "PYTHONDONTWRITEBYTECODE": "1"}


@functools.cache
def succeeds(*command: str) -> bool:
    return bool(shutil.which(command[0])) and not subprocess.run(command, capture_output=True).returncode


def passes(label: str, command: list[str], folder: Path, env: dict[str, str]) -> bool:
    tool = command[0]
    if not shutil.which(tool):
        print(f"FAIL {label}: {tool} not found. Install it in .venv or on PATH, then retry.")
        return False
    done = subprocess.run(command, cwd=folder, env=env, input=b"", capture_output=True)
    empty = tool == "pytest" and done.returncode == 5
    if empty or done.returncode == 0:
        print(f"ok   {label}" + " (no tests)" * empty)
        return True
    print(f"FAIL {label}\n`{shlex.join(command)}` in {folder} exited with {done.returncode}:")
    print((done.stdout + done.stderr).decode(errors="replace").strip())
    if done.returncode == 127 and tool in LOCKS.values():
        print(f"A command is missing. Run `{tool} install` in {folder.resolve()}, then retry.")
    return False


def main() -> int:
    os.chdir(git("rev-parse", "--show-toplevel").rstrip("\n"))
    checkouts = re.findall(r"(?m)^worktree (.+)", git("worktree", "list", "--porcelain"))
    # A linked worktree seldom has its own .venv; the main checkout is listed first.
    venvs = [os.path.join(top, ".venv", "bin") for top in (os.getcwd(), checkouts[0])]
    os.environ["PATH"] = os.pathsep.join([*venvs, *os.get_exec_path()])
    # In rootrun's worktrees, the main checkout is a folder of links to the real one.
    real = Path(checkouts[0], ".venv").resolve().parent
    checkouts += [str(real)] if (real / ".git").exists() else []
    checks = (repo := Repository()).checks()
    if not any(checks.values()):
        print("gate: nothing to check. Add Python, Rust or Go code, or a lint, typecheck or test script.")
        return 1
    if sys.argv[1:] == ["--list"]:
        print(", ".join(sorted({name for found in checks.values() for name, _ in found})))
        return 0
    with tempfile.TemporaryDirectory() as plugins:
        header = f"HERE, CHECKOUTS = {os.getcwd()!a}, {checkouts!a}"
        Path(plugins, "rootrun_this_checkout.py").write_text(header + PLUGIN)
        results = [
            passes(f"{package}: {name}", command, package, repo.environment(package, command[0], plugins))
            for package in sorted(repo.affected(changes()))
            for name, command in checks[package]
        ]
    if not results:
        print("gate: the changed packages have no checks, and no package with checks depends on them.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
