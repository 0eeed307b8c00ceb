"""Commits with any names and modes, written and read by git. A file is a mode and its bytes."""

import subprocess

from rootrun.git.repo import Repo

FILE, PROGRAM, LINK, GITLINK = b"100644", b"100755", b"120000", b"160000"


def opened(world, monkeypatch):
    """The world's repository, for use in this process and without this machine's git config."""
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    return Repo(world.repo)


def commits(world, base, *sides):
    """The ids of one commit for each side, all with `base` as their parent."""
    script = b""
    for number, files in enumerate([base, *sides], 1):
        script += b"commit refs/made/%d\nmark :%d\n" % (number, number)
        script += b"committer T <t@example.com> 0 +0000\ndata 1\n%d\n" % number
        script += b"from :1\ndeleteall\n" if number > 1 else b""
        for path, (mode, data) in files.items():
            name = b'"%s"' % b"".join(b"\\%03o" % byte for byte in path)
            if mode == GITLINK:
                script += b"M %s %s %s\n" % (mode, data, name)
            else:
                script += b"M %s inline %s\ndata %d\n%s\n" % (mode, name, len(data), data)
        script += b"\nget-mark :%d\n" % number
    return _git(world, "fast-import", "--quiet", "--force", stdin=script).decode().split()[1:]


def files_in(world, commit):
    rows = [row.split(b"\t", 1) for row in _git(world, "ls-tree", "-rz", commit).split(b"\0")[:-1]]
    entries = {path: about.split()[::2] for about, path in rows}
    wanted = b"".join(id + b"\n" for mode, id in entries.values() if mode != GITLINK)
    files, rest = {}, _git(world, "cat-file", "--batch=%(objectsize)", stdin=wanted)
    for path, (mode, data) in entries.items():
        if mode != GITLINK:
            size, rest = rest.split(b"\n", 1)
            data, rest = rest[: int(size)], rest[int(size) + 1 :]
        files[path] = mode, data
    return files


def _git(world, *args, stdin=b""):
    return subprocess.check_output(["git", *args], cwd=world.repo, env=world.env, input=stdin)
