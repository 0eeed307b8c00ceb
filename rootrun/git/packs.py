"""Transfers git objects between two clones.

A transfer consists of a thin pack (an incremental bundle without its header) and the LFS files it points to.
A real bundle would need a ref for each commit, and would leave a pack file behind for each snapshot.
"""

import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import pygit2

from rootrun.git.program import git
from rootrun.git.repo import Repo

PIECE_BYTES = 4_000_000
LOOSE_OBJECTS = 100  # the same as git's default fetch.unpackLimit

Piece = tuple[str, bytes]  # a file's name, and the next part of its content


def pack(repo: Repo, wanted: Iterable[str], known: Iterable[str]) -> Iterator[Piece]:
    """The objects of `wanted` that a clone with the `known` commits lacks. Any thread may iterate this."""
    objects = pygit2.Repository(str(repo.git_dir))
    revisions = "".join(f"{name}\n" for name in [*wanted, *(f"^{id}" for id in known if id in objects)])
    if (repo.git_dir / "lfs/objects").exists():
        flags = ("--objects", "--no-object-names", "--filter=blob:limit=1024", "--stdin")
        for id in git(repo.root, "rev-list", *flags, stdin=revisions).split():
            small = objects[id].read_raw() if isinstance(objects[id], pygit2.Blob) else b""
            for oid in re.findall(r"(?m)^oid sha256:([0-9a-f]{64})$", small.decode("latin-1")):
                if (repo.git_dir / (name := f"lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}")).exists():
                    with (repo.git_dir / name).open("rb") as file:
                        yield from pieces(f"{id}/{name}", file)
    with tempfile.TemporaryFile() as file:
        flags = ("--revs", "--thin", "--delta-base-offset", "--stdout")
        git(repo.root, "pack-objects", *flags, stdin=revisions, target=file)
        file.seek(0)
        yield from pieces("pack", file)


def pieces(name: str, file: IO[bytes]) -> Iterator[Piece]:
    return ((name, part) for part in iter(partial(file.read, PIECE_BYTES), b""))


def store(inbox: Path, parts: Iterable[Piece]) -> None:
    for name, part in parts:
        (inbox / name).parent.mkdir(parents=True, exist_ok=True)
        with (inbox / name).open("ab") as file:
            file.write(part)


def unpack(repo: Repo, inbox: Path, last: Iterable[Piece]) -> None:
    """Add a transfer's last pieces to the inbox, import it into the repository, and delete the inbox."""
    try:
        store(inbox, last)
        for large in inbox.glob("*/lfs/objects/*/*/*"):
            target = repo.git_dir.joinpath(*large.parts[-5:])
            target.parent.mkdir(parents=True, exist_ok=True)
            large.replace(target)
        with (inbox / "pack").open("rb", buffering=0) as file:
            few = int.from_bytes(file.read(12)[8:]) < LOOSE_OBJECTS
            command = ["unpack-objects"] if few else ["index-pack", "--stdin", "--fix-thin"]
            file.seek(0)
            git(repo.root, *command, source=file)
    finally:
        shutil.rmtree(inbox, ignore_errors=True)
