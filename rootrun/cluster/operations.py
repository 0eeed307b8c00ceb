"""The workspace methods that run on a worker, and what must be sent with each call."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Operation:
    sends_snapshot: bool = False  # its first argument is a snapshot, which replaces the worktree's files
    # A model's conversation resumes from its last tool call, so the files must be saved after each one too.
    saves: bool = False


OPERATIONS = {
    "read": Operation(),
    "write": Operation(saves=True),
    "write_scratch": Operation(),
    "run": Operation(saves=True),
    "run_agent": Operation(),
    "run_on_host": Operation(),
    "snapshot": Operation(),
    "left_out": Operation(),
    "unsaved_files": Operation(),
    "prepare_read_only": Operation(),
    "move": Operation(sends_snapshot=True),
    "run_tests": Operation(sends_snapshot=True),
    "run_hooks": Operation(sends_snapshot=True),
    "regenerate": Operation(sends_snapshot=True),
}
