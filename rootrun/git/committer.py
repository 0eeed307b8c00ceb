"""Makes commits under the user's identity. If the user signs commits, a failure to sign is an error."""

import os
import re
import tempfile
import time

import pygit2

from rootrun.errors import RootrunError
from rootrun.git.program import GIT, GitError, git, without_git_variables
from rootrun.git.repo import Repo
from rootrun.git.walks import merged_by
from rootrun.system import process

SIGNING_SECONDS = 60

_AUTHOR_FORMATS = {"GIT_AUTHOR_NAME": "%an", "GIT_AUTHOR_EMAIL": "%ae", "GIT_AUTHOR_DATE": "%aI"}


class Committer:
    """The constructor raises RootrunError if git has no name and email address for the user."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self.signs = git(repo.root, "config", "--type=bool", "commit.gpgsign", check=False) == "true"
        try:
            people = [git(repo.root, "var", f"GIT_{who}_IDENT") for who in ("AUTHOR", "COMMITTER")]
        except GitError:
            hint = "Set user.name and user.email with `git config`."
            raise RootrunError("Git does not know who you are, so it cannot commit.", hint) from None
        self._people = [re.split(" <|> ", person)[:2] for person in people]
        self.signoff = "Signed-off-by: {} <{}>".format(*self._people[1])
        # Unlike the git program, pygit2 cannot sign, read these dates or take an empty or undecodable name.
        dated = {"GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"} & os.environ.keys()
        plain = all(part and part.isprintable() for person in self._people for part in person)
        self._needs_git = self.signs or bool(dated) or not plain

    async def commit(self, tree: str, parent: str, message: str, author_of: str | None = None) -> str:
        """A commit that takes the place of `author_of` keeps its author, and whatever it merged."""
        root, env, parents = self._repo.root, {}, ["-p", parent]
        if author_of:
            parents += [word for other in merged_by(self._repo, author_of) for word in ("-p", other)]
            pretty = "%n".join(_AUTHOR_FORMATS.values())
            shown = git(root, "log", "-1", "--no-show-signature", f"--format={pretty}", author_of)
            env = dict(zip(_AUTHOR_FORMATS, shown.split("\n"), strict=True))
        elif not self._needs_git:
            offset = time.localtime().tm_gmtoff // 60
            author, committer = (pygit2.Signature(n, e, int(time.time()), offset) for n, e in self._people)
            return self._repo.commit(author, committer, message, tree, parent)
        if not self.signs:
            return git(root, "commit-tree", *parents, tree, stdin=message, env=env)
        command = [*GIT, "commit-tree", "-S", *parents, tree]
        env, stdin = without_git_variables() | env, os.fsencode(message)
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            status = await process.run(
                command, cwd=root, env=env, stdin=stdin, stdout=out, stderr=err, timeout=SIGNING_SECONDS
            )
            out.seek(0)
            err.seek(0)
            if status != 0:
                cause = f"Commit signing {process.describe(status)}. {err.read().decode(errors='replace')}"
                hint = "rootrun cannot ask for a passphrase. Unlock your key in its agent, and try again."
                raise RootrunError(cause.strip(), hint)
            return out.read().decode().strip()
