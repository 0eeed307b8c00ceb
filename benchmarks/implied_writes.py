"""How well do implied and suggested writes predict the lockfiles, migrations and snapshots of real commits?

    python -m benchmarks.implied_writes FOLDER [--validate]

FOLDER holds NAME.jsonl files, with one {"write": [...], "delete": [...]} per commit, oldest first. The first
lists every file at the start, and may list "generated" files. History is learnt from all but the last 300
commits. For each of those 300:

hidden   The changed paths, written or deleted, that HIDDEN matches or that are generated. The others are
         visible. A commit with no visible path is left out.
given    The visible paths as `writes`, and the names of the files in the commit's parent. No contents,
         but for the mark that a generated file carries, unless it is JSON.
covered  Of the commits with a hidden path: `writes`, implied and suggested together cover every one.
added    Of the commits with none: an implied or suggested pattern matches HIDDEN itself, or covers a file in
         the parent that does.

The targets apply to the pooled commits of JUDGED. `--validate` drops the last 300 commits and tests on the
last third of the rest, for choosing thresholds.
"""

import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path

from rootrun.base.writeset import WriteSet
from rootrun.graph.implied import Layout
from rootrun.graph.suggest import History

JUDGED = ("vite", "pydantic", "umami")
TESTED = 300
LEAST_COVERED, MOST_ADDED = 0.85, 0.15

# Shares nothing with the predictor, and includes kinds that it has no rule for.
HIDDEN = re.compile(
    r"""
      \.lockb?$ | [-.]lock\.(json|ya?ml)$ | (^|/)(npm-shrinkwrap\.json|go\.sum|go\.work\.sum)$
    | (^|/)(migrations|alembic/versions|db/migrate)/
    | snapshots_*/ | \.(snap|ambr)$ | (^|/)tests?/baseline/
    """,
    re.VERBOSE,
)


def measure(file: Path, validate: bool) -> tuple[Counter[str], Counter[str]]:
    """The counts with history, and with rules alone."""
    start, *commits = map(json.loads, file.read_text(encoding="utf-8").splitlines())
    split = len(commits) - TESTED
    if validate:
        commits, split = commits[:split], split * 2 // 3
    learnt = [commit["write"] + commit["delete"] for commit in commits[:split]]
    files = set(start["write"])
    generated = set(start.get("generated", ()))

    def is_hidden(path: str) -> bool:
        return path in generated or bool(HIDDEN.search(path))

    def read(path: str) -> bytes | None:
        return b"DO NOT EDIT" if path in generated and not path.endswith(".json") else None

    both: Counter[str] = Counter()
    rules: Counter[str] = Counter()
    for number, commit in enumerate(commits):
        changed = commit["write"] + commit["delete"]
        visible = [path for path in changed if not is_hidden(path)]
        if number >= split and visible:
            layout = Layout(files, read)
            implied = list(layout.implied(WriteSet(visible)))
            suggested = list(History(learnt, layout).suggested(WriteSet(visible + implied)))
            hidden, tracked = list(filter(is_hidden, changed)), list(filter(is_hidden, files))
            rules.update(score(implied, hidden, tracked))
            both.update(score(implied + suggested, hidden, tracked))
            others = [pattern for pattern in suggested if not is_hidden(pattern)]
            both.update(others=len(others))
        files.difference_update(commit["delete"])
        files.update(commit["write"])
    return both, rules


def score(patterns: list[str], hidden: list[str], tracked: list[str]) -> dict[str, int]:
    added = WriteSet(patterns)
    if hidden:
        return {"some": 1, "covered": all(map(added.covers, hidden))}
    return {"none": 1, "added": any(map(HIDDEN.search, patterns)) or any(map(added.covers, tracked))}


def row(name: str, *cells: str) -> None:
    sys.stdout.write(f"{name:10}{''.join(f'{cell:>18}' for cell in cells)}\n")


def report(name: str, both: Counter[str], rules: Counter[str]) -> None:
    pairs = [(c[part], c[of]) for c in (both, rules) for part, of in (("covered", "some"), ("added", "none"))]
    cells = [f"{part}/{of} {part / of:6.1%}" if of else "-" for part, of in pairs]
    row(name, *cells, f"{both['others'] / max(1, both['some'] + both['none']):.2f}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--validate", action="store_true")
    args = parser.parse_args()
    files = {name: args.folder / f"{name}.jsonl" for name in JUDGED}
    if absent := [file.name for file in files.values() if not file.is_file()]:
        parser.error(f"{args.folder} lacks {', '.join(absent)}")
    row("", "covered", "added", "rules: covered", "rules: added", "others a commit")
    pooled: Counter[str] = Counter()
    pooled_rules: Counter[str] = Counter()
    for name in JUDGED:
        both, rules = measure(files[name], args.validate)
        report(name, both, rules)
        pooled += both
        pooled_rules += rules
    report("pooled", pooled, pooled_rules)
    for file in sorted(set(args.folder.glob("*.jsonl")) - {*files.values()}):
        report(file.stem, *measure(file, args.validate))
    met = (
        pooled["covered"] >= LEAST_COVERED * pooled["some"] and pooled["added"] <= MOST_ADDED * pooled["none"]
    )
    target = f"at least {LEAST_COVERED:.0%} covered and at most {MOST_ADDED:.0%} added, pooled"
    sys.stdout.write(f"{'Met' if met else 'MISSED'}: {target}.\n")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
