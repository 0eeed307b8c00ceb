"""Commits by the user, signed if theirs are. One is never silently unsigned."""

import os
import re
import tempfile
import time

import pygit2

from rootrun.errors import RootrunError
from rootrun.git.program import GIT, GitError, git, without_git_variables
from rootrun.git.repo import Repo
from rootrun.system import process

SIGNING_SECONDS = 60


class Committer:
    """Making one refuses a user whom git does not know."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self.signs = git(repo.root, "config", "--type=bool", "commit.gpgsign", check=False) == "true"
        try:
            people = [git(repo.root, "var", f"GIT_{who}_IDENT") for who in ("AUTHOR", "COMMITTER")]
        except GitError:
            hint = "Set user.name and user.email with `git config`."
            raise RootrunError("Git does not know who you are, so it cannot commit.", hint) from None
        self._people = [re.split(" <|> ", person)[:2] for person in people]
        # Only the git program signs, reads these dates, and takes an empty or undecodable name.
        dated = {"GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"} & os.environ.keys()
        plain = all(part and part.isprintable() for person in self._people for part in person)
        self._needs_git = self.signs or bool(dated) or not plain

    async def commit(self, tree: str, parent: str, message: str, author_of: str | None = None) -> str:
        env = {}
        if author_of:
            shown = git(
                self._repo.root, "log", "-1", "--no-show-signature", "--format=%an%n%ae%n%aI", author_of
            )
            env = dict(
                zip(
                    ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"), shown.split("\n"), strict=True
                )
            )
        elif not self._needs_git:
            offset = time.localtime().tm_gmtoff // 60
            author, committer = (pygit2.Signature(n, e, int(time.time()), offset) for n, e in self._people)
            return self._repo.commit(author, committer, message, tree, parent)
        if not self.signs:
            return git(self._repo.root, "commit-tree", "-p", parent, tree, stdin=message, env=env)
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            status = await process.run(
                [*GIT, "commit-tree", "-S", "-p", parent, tree],
                cwd=self._repo.root,
                env=without_git_variables() | env,
                stdin=os.fsencode(message),
                stdout=out,
                stderr=err,
                timeout=SIGNING_SECONDS,
            )
            out.seek(0)
            err.seek(0)
            if status != 0:
                said = err.read().decode(errors="replace")
                raise RootrunError(
                    f"Commit signing {process.describe(status)}. {said}".strip(),
                    "Nothing can ask for a passphrase here. Unlock your key in its agent, and run again.",
                )
            return out.read().decode().strip()
