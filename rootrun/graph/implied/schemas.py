"""Database schemas, their migrations and their generated clients."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice

from rootrun.graph.implied.tree import Tree, above, folder_of, name_of

_DUMPS = ("schema.sql", "structure.sql", "schema.rb")
_MODELS = re.compile(r"(.*?)(?<![^/])models(?:/.*)?\.py")
# These names are common, so such a file counts only if its content defines tables.
_MAYBE_MODELS = ("model.py", "schema.py", "tables.py", "orm.py", "db.py")
_TABLE = re.compile(r"__tablename__|\b(?:mapped_column|Column|Table)\(|table\s*=\s*True|sqlalchemy|sqlmodel")
_OUTPUT = re.compile(r'\bgenerator\s+\w+\s*\{[^}]*?\boutput\s*=\s*"([^"]+)"')
_PROJECT = ("alembic.ini", "pyproject.toml", "setup.py")


class Schemas:
    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._prisma = cache(self._read_prisma)
        self._versions: dict[str, list[str]] = {}  # Alembic's `versions` folders, by project folder
        for env in tree.covered("**/env.py"):
            home = folder_of(env)
            if home + "script.py.mako" in tree or (home + "versions/" in tree and self._is_alembic(env)):
                project = next((up for up in above(env) if any(up + n in tree for n in _PROJECT)), "")
                self._versions.setdefault(project, []).append(home + "versions/")
        names = (".prisma", *_DUMPS, *(_MAYBE_MODELS if self._versions else ()))
        self.sources = [p for p in tree.paths if p.endswith(names) or ("models" in p and p.endswith(".py"))]

    def implied_by(self, path: str) -> Iterator[tuple[str, str]]:
        folder, name = folder_of(path), name_of(path)
        migrations: list[str] = []
        if name.endswith(".prisma"):
            migrations, clients = self._prisma(folder)
            yield from ((client, f"generated from {path}") for client in clients)
        elif name in _DUMPS:
            migrations = [folder + n for n in ("migrations/", "migrate/") if folder + n in self._tree]
        elif name.endswith(".py") and not name.startswith("test_"):
            migrations = self._django(path) or self._alembic(path)
        yield from ((found, f"the migrations of {path}") for found in migrations)

    def _read_prisma(self, folder: str) -> tuple[list[str], list[str]]:
        """A schema may be split over a folder, with the generator in one file and the migrations above."""
        near = [folder, *islice(above(folder), 2)]
        home = next((up for up in near if self._is_prisma_root(up, up == folder)), folder)
        migrations, clients = [home + "migrations/"], []
        for schema in self._tree.covered(home + "**/*.prisma"):
            if not folder.startswith(folder_of(schema)):
                continue
            text = re.sub(r"(?<!\S)//.*", "", self._tree.text(schema) or "")
            for output in _OUTPUT.findall(text):
                client = posixpath.normpath(posixpath.join(folder_of(schema), output))
                if not {"", ".", "..", ".git", "node_modules"} & set(client.split("/")):
                    clients.append(client if client in self._tree else client + "/")
            if re.search(r'provider\s*=\s*"mongodb"', text):
                migrations = []  # Prisma has no migrations for MongoDB
        return migrations, clients

    def _is_prisma_root(self, folder: str, own: bool) -> bool:
        marks = ["schema.prisma", "migrations/migration_lock.toml"]
        if own or name_of(folder) == "prisma/":
            marks.append("migrations/")
        return any(folder + mark in self._tree for mark in marks)

    def _django(self, path: str) -> list[str]:
        if not (models := _MODELS.fullmatch(path)):
            return []
        app, tree = models[1], self._tree
        migrations = app + "migrations/"
        if migrations + "env.py" in tree:
            return []
        if migrations + "__init__.py" in tree or tree.covered(migrations + "0*.py"):
            return [migrations]
        # It may be a Django app with no migration yet. Flask projects (with Alembic) have a manage.py too.
        if self._versions or not any(up + "manage.py" in tree for up in above(path)):
            return []
        is_new = app and app not in tree
        is_app = app + "apps.py" in tree or is_new or "django.db" in (tree.text(path) or "")
        return [migrations] if is_app else []

    def _alembic(self, path: str) -> list[str]:
        named = self._versions and _MODELS.fullmatch(path)
        if not named and name_of(path) not in _MAYBE_MODELS:
            return []
        versions = next((self._versions[up] for up in above(path) if up in self._versions), [])
        text = self._tree.text(path) if versions else None
        return versions if (_TABLE.search(text) if text else named) else []

    def _is_alembic(self, env: str) -> bool:
        text = self._tree.text(env)
        return not text or "alembic" in text or any(up + "alembic.ini" in self._tree for up in above(env))
