"""Files that no snapshot holds. They are fetched when a node escalates, since they may be the reason."""

import os
import zlib
from collections.abc import Sequence

from anyio.to_thread import run_sync

from rootrun.workspace.local import LocalWorkspace

MAX_BYTES = 1_000_000_000

Files = dict[str, tuple[int, bytes] | None]  # the mode and the compressed content; None if it was deleted


class WorkerWorkspace(LocalWorkspace):
    async def unsaved_files(self, named: Sequence[str]) -> tuple[Files, bool]:
        """Return the unsaved files and the `named` ones that git ignores, and whether any is unsaved."""
        tree, room = self.tree, MAX_BYTES
        unsaved = await tree.unsaved()
        paths = {path: tree.path / path for path in (*unsaved, *tree.left_out(named))}
        files: Files = {path: None for path, file in paths.items() if not os.path.lexists(file)}
        plain = {path: f.stat() for path, f in paths.items() if f.is_file() and f.resolve() == f}
        for path in sorted(plain, key=lambda path: plain[path].st_size):
            if (room := room - plain[path].st_size) >= 0 and os.access(paths[path], os.R_OK):
                content = await run_sync(zlib.compress, await run_sync(paths[path].read_bytes), 1)
                files[path] = plain[path].st_mode & 0o777, content
        return files, bool(unsaved)


async def write_files(workspace: LocalWorkspace, files: Files) -> None:
    for path, found in files.items():
        if found:
            await workspace.write(path, await run_sync(zlib.decompress, found[1]))
            (workspace.tree.path / path).chmod(found[0])
        else:
            workspace.delete(path)
