"""What can be read from a hook's output: which checks ran, and whether two runs failed alike."""

import re
from collections.abc import Sequence

from rootrun.base.text import without_colours


def checks(output: str, passed: bool) -> dict[str, bool]:
    """The result of each check in pre-commit's, prek's or lefthook's output. Any other hook is one check."""
    return _named_checks(output) or {"pre-commit": passed}


def doubt(output: str, managers: Sequence[str], branch: str) -> str:
    """Why a hook that passed may have proved nothing. A plain script's output cannot show that."""
    output = without_colours(output)
    if skipped := re.findall(r"(?m)([^\s│].*?) \(skip\) (?:by condition|hook setting)", output):
        hint = "If that depends on the branch, give the graph a `branch:` for which the checks run."
        return f"The hook passed, but lefthook skipped {', '.join(skipped)} on {branch}. {hint}"
    if _named_checks(output) or not managers or not all(managers):
        return ""
    if "Skipped" in output or "(skip)" in output:
        return "The hook passed, but no check ran: each was skipped, as none applies to the files changed."
    if "pre-commit" in managers:
        return "The hook passed, but no check ran: its config has none for the pre-commit stage."
    return ""


def opens_dot_git(output: str) -> bool:
    """Many hooks open a path such as .git/COMMIT_EDITMSG, which works only in a main checkout."""
    return any(".git/" in line and "not a directory" in line.lower() for line in output.splitlines())


def fails_alike(output: str, on_base: str) -> bool:
    """Whether a failure says nothing that the base's did not, apart from numbers such as times and ports."""

    def lines(text: str) -> set[str]:
        wanted = (line for line in text.splitlines() if not line.endswith(("Passed", "Skipped")))
        return {re.sub(r"\d+", "", line).strip() for line in wanted} - {""}

    return lines(output) <= lines(on_base)


def _named_checks(output: str) -> dict[str, bool]:
    output = without_colours(output)
    dotted = re.findall(r"(?m)^(\S.*?)\.{3,}(Passed|Failed)\r?$", output)
    named = {name: result == "Passed" for name, result in dotted}
    if "summary:" in output:
        line = r"(?m)^(✔️|✓|🥊|✗) +([^\s(:][^(:\n]*?) *(?:\(|:|$)"
        named |= {name: mark in "✔️✓" for mark, name in re.findall(line, output.rpartition("summary:")[2])}
    return named
