"""Atomic writes of small state files."""

from pathlib import Path


def replace_file(path: Path, content: bytes) -> None:
    """Write a temporary file and rename it, so that a kill leaves either the old content or the new."""
    draft = path.with_name(f"{path.name}.new")
    draft.write_bytes(content)
    draft.replace(path)
