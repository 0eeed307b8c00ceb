"""Files that no snapshot holds. They come home when a node escalates, since its reason may be about them."""

import os
import zlib
from collections.abc import Sequence
from functools import partial

from anyio.to_thread import run_sync

from rootrun.workspace import Hear, Workspace
from rootrun.workspace.local import LocalWorkspace

MAX_BYTES = 1_000_000_000

Files = dict[str, tuple[int, bytes] | None]  # the mode and the compressed content; None if it was deleted


async def fetch_unsaved_files(there: Workspace, home: LocalWorkspace, named: Sequence[str]) -> None:
    """Those that could not be saved, and those among the `named` that git ignores."""
    if not (work := there.work):
        return
    files, unsaved = await there.run_on_host(partial(_gather, named), lambda _: None)
    await home.move(work)
    for path, found in files.items():
        if found:
            await home.write(path, await run_sync(zlib.decompress, found[1]))
            (home.tree.path / path).chmod(found[0])
        else:
            home.delete(path)
    if unsaved:
        there.invalidate()  # or it would fail again there, whatever the person mends here


async def _gather(named: Sequence[str], workspace: LocalWorkspace, hear: Hear) -> tuple[Files, bool]:
    tree, room = workspace.tree, MAX_BYTES
    unsaved = await tree.unsaved()
    paths = {path: tree.path / path for path in (*unsaved, *tree.left_out(named))}
    files: Files = {path: None for path, file in paths.items() if not os.path.lexists(file)}
    plain = {path: file.stat() for path, file in paths.items() if file.is_file() and file.resolve() == file}
    for path in sorted(plain, key=lambda path: plain[path].st_size):
        if (room := room - plain[path].st_size) >= 0 and os.access(paths[path], os.R_OK):
            content = await run_sync(zlib.compress, await run_sync(paths[path].read_bytes), 1)
            files[path] = plain[path].st_mode & 0o777, content
    return files, bool(unsaved)
