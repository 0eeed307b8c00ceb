"""Small files of state."""

from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    """Written aside first, so that a kill leaves the old content or the new."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(content)
    draft.replace(path)
