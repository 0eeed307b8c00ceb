import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rootrun.base.writeset import WriteSet
from rootrun.graph.implied import Layout
from rootrun.graph.implied.tree import Tree
from rootrun.graph.suggest import History


def layout(names, texts=None):
    """Files without a text cannot be read."""
    texts = texts or {}
    return Layout([*names.split(), *texts], lambda path: texts[path].encode() if path in texts else None)


def implied(repository, *writes):
    return set(repository.implied(WriteSet(writes)))


def paths(alphabet):
    name = st.text(alphabet, min_size=1, max_size=3)
    return st.lists(name | st.just("**") if "*" in alphabet else name, min_size=1, max_size=4).map("/".join)


@settings(max_examples=300, deadline=None)
@given(st.sets(paths("ab["), max_size=8), paths("ab[*?"), st.booleans())
def test_the_index_agrees_with_write_sets(files, pattern, large):
    files = {path for path in files if not any(other.startswith(path + "/") for other in files)}
    files |= {f"a{n}/b" for n in range(110 * large)}
    assert Tree(files).covered(pattern) == sorted(filter(WriteSet([pattern]).covers, files))


def test_a_plain_repository_gets_nothing():
    plain = layout("pyproject.toml app/models.py tests/test_a.py docs/snapshots/a.png db/schema.sql")
    for pattern in [
        "pyproject.toml",
        "app/",
        "**/*.py",
        "new/",
        "new/models.py",
        "tests/test_b.py",
        "db",
        ".",
    ]:
        assert implied(plain, pattern) == set()
    assert implied(layout(""), "package.json", "src/") == set()


@pytest.mark.parametrize(
    ("manifest", "lock"),
    [
        *(("pyproject.toml", lock) for lock in ["uv.lock", "poetry.lock", "pdm.lock"]),
        *(
            ("package.json", lock)
            for lock in ["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"]
        ),
        ("Cargo.toml", "Cargo.lock"),
        ("go.mod", "go.sum"),
        ("Gemfile", "Gemfile.lock"),
        ("a.gemspec", "Gemfile.lock"),
    ],
)
def test_a_manifest_brings_its_lockfile(manifest, lock):
    repository = layout(f"{manifest} {lock} composer.lock sub/{manifest} sub/{lock} src/a.c")
    assert repository.implied(WriteSet([manifest])) == {lock: f"the lockfile of {manifest}"}
    assert implied(repository, f"sub/{manifest}") == {f"sub/{lock}"}
    assert implied(repository, f"**/{manifest}") == {lock, f"sub/{lock}"}
    assert implied(repository, manifest, lock) == implied(repository, "sub/", "src/") == set()


def test_a_first_lockfile_is_implied_only_where_there_is_no_choice():
    assert implied(layout(""), "Cargo.toml", "pyproject.toml") == {"Cargo.lock"}
    assert implied(layout("go.mod Cargo.toml"), "go.mod", "Cargo.toml") == {"go.sum"}


WORKSPACES = [
    ("package.json", "yarn.lock", {"package.json": '{"workspaces": ["libs/*", "!libs/out"]}'}),
    ("package.json", "bun.lockb", {"package.json": '{"workspaces": {"packages": ["./libs/*", "!**/out"]}}'}),
    ("package.json", "pnpm-lock.yaml", {"pnpm-workspace.yaml": "packages: [libs/*, '!libs/out/**']"}),
    (
        "pyproject.toml",
        "uv.lock",
        {"pyproject.toml": "[tool.uv.workspace]\nmembers=['libs/*']\nexclude=['libs/out']"},
    ),
    ("Cargo.toml", "Cargo.lock", {"Cargo.toml": "[workspace]\nmembers=['libs/a']\nexclude=['libs/out']"}),
]


@pytest.mark.parametrize(("manifest", "lock", "root"), WORKSPACES)
def test_workspaces(manifest, lock, root):
    files = f"{manifest} {lock} libs/a/{manifest} libs/a/src/x libs/out/{manifest} tests/data/{manifest}"
    repository = layout(files, root)
    for member in [f"libs/a/{manifest}", "libs/a", "libs/a/**", "libs/*/*.*"]:
        assert implied(repository, member) == {lock}
    for new in [f"libs/b/{manifest}", "libs/b/", "libs/b", "libs/b/**"]:
        assert implied(repository, new) == {manifest, lock, *root}
    for other in [
        "libs/a/src/",
        "libs/a/new/",
        "libs/out/",
        "tests/",
        "docs/",
        "libs/NOTES.md",
        "libs/b/*.md",
    ]:
        assert implied(repository, other) == set()
    assert implied(repository, f"tests/more/{manifest}") == set()


def test_go_workspaces():
    work = {"go.work": "go 1.24\nuse (\n\t./svc/a // first\n)\nuse ./tool\n"}
    repository = layout("go.work.sum svc/a/go.mod svc/a/go.sum tool/go.mod old/go.mod", work)
    assert implied(repository, "svc/a/go.mod") == {"svc/a/go.sum", "go.work.sum"}
    assert implied(repository, "tool/") == {"go.work.sum"}
    assert implied(repository, "old/go.mod") == {"old/go.sum"}
    assert implied(repository, "svc/b/") == {"go.work", "go.work.sum"}


def test_a_path_dependency_is_a_member():
    texts = {"Gemfile": "gem 'a', path: 'gems/a'", "pyproject.toml": "[x]\nb = {path = 'py/b'}"}
    repository = layout("Gemfile.lock gems/a/a.gemspec poetry.lock py/b/pyproject.toml", texts)
    assert implied(repository, "gems/a/", "py/b/") == {"Gemfile.lock", "poetry.lock"}


def test_a_nested_package_outside_any_workspace_has_no_claim_on_the_lockfile():
    repository = layout("yarn.lock examples/a/package.json", {"package.json": "{}"})
    assert implied(repository, "examples/a/", "examples/b/package.json") == set()


@pytest.mark.parametrize("root", [{}, {"package.json": "{ broken"}])
def test_an_unreadable_root_is_taken_for_a_workspace(root):
    repository = layout("package.json yarn.lock libs/a/package.json site/package.json site/yarn.lock", root)
    assert implied(repository, "libs/a/") == {"yarn.lock"}
    assert implied(repository, "libs/b/") == {"package.json", "yarn.lock"}
    assert implied(repository, "site/package.json") == {"site/yarn.lock"}


def test_a_new_package_brings_only_the_tsconfig_with_references():
    texts = {
        "package.json": '{"workspaces": ["libs/*"]}',
        "tsconfig.json": '{ // all\n "references": [] }',
        "tsconfig.base.json": "{}",
    }
    assert implied(layout("", texts), "libs/first/") == {"package.json", "tsconfig.json"}


def generator(output):
    return f'generator client {{\n  // output = "old"\n  output = "{output}"\n}}\n'


def test_prisma():
    schema = "prisma/schema.prisma"
    repository = layout("prisma/migrations/1_init/migration.sql", {schema: generator("../src/db")})
    assert implied(repository, schema) == {"prisma/migrations/", "src/db/"}
    assert implied(repository, "prisma/") == implied(repository, schema, "prisma/migrations/*") == {"src/db/"}
    assert implied(repository, "prisma/models/new.prisma") == {"prisma/migrations/", "src/db/"}
    for output in ["../node_modules/.prisma/client", "../../outside", "/tmp/client", "..", "../.git/x"]:
        assert implied(layout("", {schema: generator(output)}), schema) == {"prisma/migrations/"}
    assert implied(layout("", {schema: 'datasource db { provider = "mongodb" }'}), schema) == set()


def test_prisma_schema_in_several_files():
    texts = {"prisma/schema/main.prisma": generator("../../gen")}
    repository = layout("prisma/schema/user.prisma prisma/migrations/migration_lock.toml", texts)
    assert implied(repository, "prisma/schema/user.prisma") == {"prisma/migrations/", "gen/"}


def test_django():
    repository = layout(
        "manage.py shop/models.py shop/views.py shop/migrations/__init__.py blog/models/post.py "
        "blog/migrations/0001_initial.py young/apps.py young/models.py ml/models.py"
    )
    assert implied(repository, "shop/models.py") == implied(repository, "shop/*.py") == {"shop/migrations/"}
    for pattern in ["blog/models/", "blog/models/tag.py", "blog/models/tag_*.py"]:
        assert implied(repository, pattern) == {"blog/migrations/"}
    assert implied(repository, "young/models.py", "new/models.py") == {"young/migrations/", "new/migrations/"}
    assert implied(repository, "shop/views.py", "shop/test_models.py", "blog/", "ml/models.py") == set()


def test_alembic():
    texts = {
        "api/app/db.py": "class A(Base): __tablename__ = 'a'",
        "api/app/web/models.py": "import pydantic",
    }
    files = "api/alembic.ini api/alembic/env.py api/alembic/script.py.mako api/app/models.py ml/models.py"
    repository = layout(files + " api/app/schema.py", texts)
    for pattern in ["api/app/models.py", "api/app/db.py", "api/app/", "api/app/shop/models/new.py"]:
        assert implied(repository, pattern) == {"api/alembic/versions/"}
    assert implied(repository, "api/app/web/", "api/app/schema.py", "ml/") == set()


def test_a_schema_dump_brings_the_migrations_beside_it():
    assert implied(layout("db/schema.rb db/migrate/1_init.rb"), "db/schema.rb") == {"db/migrate/"}


@pytest.mark.parametrize(
    ("test", "folder", "snapshot"),
    [
        ("a.test.ts", "__snapshots__", "a.test.ts.snap"),
        ("test_a.py", "__snapshots__", "test_a.ambr"),
        ("test_a.py", "__snapshots__", "test_a/test_one.json"),
        ("test_a.py", "snapshots", "snap_test_a.py"),
        ("a.spec.ts", "a.spec.ts-snapshots", "home-linux.png"),
        ("parse.rs", "snapshots", "app__parse__tests__empty.snap"),
    ],
)
def test_a_snapshot_test_brings_its_folder(test, folder, snapshot):
    repository = layout(f"t/{test} t/{folder}/{snapshot} t/other.test.js")
    assert implied(repository, f"t/{test}") == implied(repository, f"**/{test}") == {f"t/{folder}/"}
    assert implied(repository, "t/other.test.js") == implied(repository, "t/") == set()


def test_a_new_test_beside_snapshot_tests():
    repository = layout("t/a.test.ts t/__snapshots__/a.test.ts.snap t/other.test.ts")
    assert (
        implied(repository, "t/new.test.ts") == implied(repository, "t/new*.test.ts") == {"t/__snapshots__/"}
    )
    assert implied(repository, "t/helper.ts", "t/other*.test.ts", "u/new.test.ts") == set()


def test_accents_match_however_they_are_stored():
    repository = layout("e\u0301/package.json e\u0301/yarn.lock")
    assert implied(repository, "\xe9/package.json") == {"\xe9/yarn.lock"}


def suggested(commits, *writes, gone=""):
    commits = [commit.split() for commit in commits]
    files = {path for commit in commits for path in commit if not path.endswith(tuple(gone.split()))}
    return History(commits, layout(" ".join(files))).suggested(WriteSet(writes))


def test_history_suggests_what_changes_together():
    commits = ["api/spec.yaml client.py"] * 9 + ["api/spec.yaml"] * 2 + ["client.py"] * 9
    for pattern in ["api/spec.yaml", "api/", "**/*.yaml"]:
        evidence = f"changed in 9 of the 11 commits that changed {pattern}"
        assert suggested(commits, pattern) == {"client.py": evidence}
    assert suggested(commits, "client.py") == suggested(commits, "api/", "*.py") == {}
    assert suggested(commits, "api/", gone="client.py") == suggested([], "api/") == {}


def test_history_ignores_chance_and_sweeps():
    assert suggested(["a b"] * 3, "a") == {}
    assert suggested([" ".join(f"f{n}" for n in range(60))] * 9, "f1") == {}


def test_history_does_not_suggest_a_name_that_would_be_a_glob():
    assert suggested(["a b*"] * 9, "a") == {}


def test_files_with_a_new_name_each_time_are_suggested_as_their_folder():
    commits = [f"store.go db/migrations/{n}/up.sql notes/{n}.md" for n in range(5)] + ["notes/README"]
    assert set(suggested(commits, "store.go", gone=".md")) == {"db/migrations/", "notes/"}


def test_a_lockfile_is_not_blamed_on_a_bystander():
    commits = ["pyproject.toml uv.lock a.py version.py"] * 3 + ["a.py"] + ["version.py uv.lock"] * 2
    assert suggested(commits, "a.py") == {}
    evidence = "changed in 2 of the 2 commits that changed version.py and nothing that implies it"
    assert suggested(commits, "version.py") == {"uv.lock": evidence}


def test_a_file_that_began_as_a_template_is_not_taken_for_a_generated_one():
    head = b"# created by sphinx-quickstart\n# Not all values are present in this\n# autogenerated file.\n"
    paths = ["docs/api.rst", "docs/conf.py"]
    history = History([paths] * 3, Layout(paths, {"docs/conf.py": head}.get))
    assert history.suggested(WriteSet(["docs/api.rst"])) == {}


def test_a_generated_file_is_learnt_from_its_sources_folder():
    sources = [f"api/{name}.go" for name in "abcde"]
    layout = Layout([*sources, "client.ts", "NEWS"], {"client.ts": b"// Code generated. DO NOT EDIT."}.get)
    history = History([[source, "client.ts", "NEWS"] for source in sources], layout)
    assert history.suggested(WriteSet(["api/new.go"])) == {
        "client.ts": "changed in 5 of the 5 commits that changed api/. "
        "To let nodes share it, set merge: {client.ts: {regenerate: COMMAND}}"
    }
