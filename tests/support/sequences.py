"""Random sequences of drains, requests and a person's git commands, checked against a simple model.

`python -m tests.support.sequences --sequences 2000` runs many. Everything that is asked of a node has a
token of its own, which its specialist writes into the node's file and into a changelog that all nodes share.
So git alone shows whether a change was lost, doubled or never reviewed.
"""

import argparse
import itertools
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

from hypothesis import HealthCheck, Phase, Verbosity, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)

from rootrun import api
from rootrun.project.status import read_status
from rootrun.project.status_json import status_json
from tests.support.faults import die_at, request_at
from tests.support.world import BRANCH, World, node

DEPS = {"a": "", "b": "a", "c": "", "d": "c"}
HOOK = '! git grep -n BAD && git write-tree >> "$STAGE/green"'
# A file named `NODE.TROUBLE` in the stage makes that node's next turn go wrong.
AGENT = r"""
id=$ROOTRUN_NODE
trouble() { rm "$STAGE/$id.$1" 2>/dev/null; }
case $ROOTRUN_STEP in
    review | recheck) cat $id.txt >> "$STAGE/reviewed"; echo '{"findings": []}'; exit ;;
    rule) finding=$(grep -o '"id": *"F[0-9]*"' "$ROOTRUN_REQUEST" | tail -1 | cut -d: -f2)
        echo '{"rulings": [{"finding": '$finding', "uphold": true, "reason": "No."}]}'; exit ;;
esac
git cat-file -e HEAD:stray.$id 2>/dev/null || rm -f stray.$id
touch $id.txt
for file in $id.txt CHANGES; do
    grep -v '^[<=>]\{7\}\|BAD' $file | awk '!seen[$0]++' > next.tmp; cat next.tmp > $file
    for token in $(grep -o "token-$id[0-9]*" "$ROOTRUN_REQUEST"); do
        grep -qx $token $file || echo $token >> $file
    done
done
if trouble red; then echo BAD >> $id.txt; fi
if trouble stray; then touch stray.$id; fi
[ ! -e "$STAGE/$id.crash" ] || exit 1
if trouble blocked; then echo '{"status": "blocked", "message": "?"}'
elif [ -z "$(git status --porcelain)" ]; then echo '{"status": "unchanged", "message": "It is there."}'; fi
"""
AS_PERSON = """export GIT_AUTHOR_NAME=Person GIT_COMMITTER_NAME=Person GIT_EDITOR=true
git() { command git -c core.hooksPath=none "$@"; }"""
REWRITES = {
    "reset": "git reset --hard HEAD^",
    "squash": "git reset --soft HEAD~2 && git commit -m Squashed",
    "squash with messages": 'm=$(git log -2 --reverse --format=%B); git reset --soft @~2; git commit -m "$m"',
    "fixup": "git reset --soft HEAD^ && git commit --amend --no-edit",
    "reword": "git commit --amend --allow-empty -m Reworded",
    "revert": "git revert --no-edit HEAD",
    "rebase": "git rebase main || git rebase --abort",
}
MERGES = [f"git merge --no-edit {BRANCH}", f"git merge --squash {BRANCH} && git commit -m 'Squashed (#1)'"]

ids = st.sampled_from(list(DEPS))
answers = st.sampled_from(["retry", "accept", "skip", "guide"])
steps = Counter()


class Run(RuleBasedStateMachine):
    """Drains are real processes. For speed, most requests and `status` use the Python API."""

    def __init__(self):
        super().__init__()
        self._cleanup = ExitStack()
        root = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="rootrun-sequence-"))
        self.world = world = World(Path(root).resolve())
        self.numbers, self.said, self.squashed = itertools.count(), "", False
        self.asked = {id: set() for id in DEPS}  # the tokens that a landed node must have
        self.intents, self.persons_files, self.dropped, self.story = {}, set(), set(), []
        (world.root / "agent.sh").write_text(AGENT)
        agents = {name: {"command": ["sh", str(world.root / "agent.sh")], "family": name} for name in "xy"}
        world.config(agents=agents, merge={"CHANGES": "union"})
        world.commit({"CHANGES": "# Changes\n"})
        world.hook(HOOK)
        for id in DEPS:
            self._edit(id)
        self._cleanup.enter_context(mock.patch.dict(os.environ, world.env))
        self.status = self._read_status()

    @initialize(first=st.sampled_from([None, None, None, "b", "c"]), troubled=st.none() | ids)
    def begin(self, first, troubled):
        if troubled:
            (self.world.stage / f"{troubled}.blocked").touch()
        self._drain(*(["--only", first] if first else []))

    @rule()
    def drain(self):
        self._drain()

    @rule(event=st.integers(1, 40), recorded=st.booleans(), onto=st.booleans())
    def killed_drain(self, event, recorded, onto):
        self._drain(*(["--onto", "main"] if onto else []), prepare=partial(die_at, event, recorded))

    @rule(event=st.integers(2, 20), id=ids, drop=st.booleans())
    def request_during_a_drain(self, event, id, drop):
        token, made = self._token(id), self.world.stage / "requested"
        request = ["drop", "graph.yaml", id] if drop else ["revise", "graph.yaml", id, token]
        self.story.append(f"at event {event}: {request}")
        code = self.world.start(prepare=partial(request_at, event, request, made)).wait(120)
        if made.exists():
            made.unlink()
            self.dropped.add(id) if drop else self._revised(id, token)
        self._drained(code, DEPS)

    @rule()
    def move_onto_a_new_main(self):
        self.world.commit({f"main{next(self.numbers)}": "main\n"})
        self._drain("--onto", "main")

    @rule(id=ids)
    def edit_the_graph(self, id):
        self._edit(id)
        self._check(f"edit {id}")

    @rule(id=ids, trouble=st.sampled_from(["red", "stray", "crash", "blocked"]), then=st.none() | answers)
    def revise_with_trouble(self, id, trouble, then):
        (self.world.stage / f"{id}.{trouble}").touch()
        self.story.append(f"{id} will be {trouble}")
        self.revise(id, False)
        self._drain()
        (self.world.stage / f"{id}.crash").unlink(missing_ok=True)
        if then:
            self.answer(then)

    @rule(id=ids, follow_up=st.booleans())
    def revise(self, id, follow_up):
        api.submit(self._open(), api.Revise(id, token := self._token(id), follow_up))
        self._revised(id, token)
        self._check(f"revise {id} {token} {follow_up=}")

    @rule(id=ids)
    def drop(self, id):
        if self._try(api.Drop(id)):
            self.dropped.add(id)
        self._check(f"drop {id}")

    @rule(action=answers)
    def answer(self, action):
        if not (id := next(iter(self._having("escalated")), None)):
            return
        token = self._token(id)
        if self._try(api.Resolve(id, action, token if action == "guide" else "")):
            if action == "accept" or (action == "skip" and self._read_status()["nodes"][id]["commit"]):
                self.asked[id] = set()  # as it stands, or without the follow-up that was asked for
            self.dropped -= {id, DEPS[id]} if action != "skip" else set()
            self.asked[id] |= {token} if action == "guide" else set()
        self._check(f"answer {id} {action} {token}")

    @rule()
    def person_commits(self):
        self.persons_files.add(file := f"person{next(self.numbers)}")
        self._as_person(f"git switch {BRANCH}; echo mine > {file}; git add {file}; git commit -m Mine")

    @rule(name=st.sampled_from(list(REWRITES)))
    def person_rewrites(self, name):
        if len(self.world.commits()) >= (2 if "squash" in name or name == "fixup" else 1):
            self.squashed |= name == "fixup"  # a commit of rootrun's may hold anything now
            self._as_person(f"git switch {BRANCH}; {REWRITES[name]}", undoes=name in ("reset", "revert"))

    @rule(merge=st.sampled_from(MERGES))
    def person_merges(self, merge):
        if not self.status["to_replay"]:
            self._as_person(merge)
            self._drain("--onto", "main")

    @rule()
    def person_gives_the_replay_up(self):
        said = self.world.rootrun("status", "graph.yaml") if self.status["to_replay"] else ""
        if command := said.partition("To give the replay up: ")[2].partition("\n")[0]:
            self._as_person(command, undoes=True)

    def teardown(self):
        """Whatever has happened, plain answers and drains must finish the run."""
        try:
            if self.story and self.story[-1] == "checked":
                self._finish()
                steps["whole sequences"] += 1
        finally:
            if isinstance(error := sys.exception(), Exception):  # hypothesis may fail to repeat it
                print(f"Failed: {error!r}\n{self._account()}", flush=True)
            for process in self.world.started:
                process.kill()
            self._cleanup.close()

    def _finish(self):
        for trouble in (*self.world.stage.glob("?.*"),):
            trouble.unlink()
        for _ in range(8):
            if self.code == 0 or self._drain() == 0:
                return
            assert self._having("escalated") or "Cannot replay" in self.said, "exit 3, but nobody is asked"
            for id in self._having("escalated"):
                if self._try(api.Resolve(id, "guide", "Go on.")):
                    self.dropped -= {id, DEPS[id]}
        raise AssertionError("the run cannot be finished")

    def _drain(self, *args, prepare=None):
        self.story.append(f"drain {args} {prepare and prepare.args}")
        code = self.world.start(*args, prepare=prepare).wait(120)
        return self._drained(code, [args[1]] if "--only" in args else DEPS)

    def _drained(self, code, wanted):
        said = (self.world.root / "output").read_text()
        crash = Path(said.split()[-1]).read_text() if "bug in rootrun" in said else ""
        self.story.append(f"exit {code}: {', '.join(re.findall(r'(?m)^ *[0-9:]+  (.{,40})', said))}")
        self.said = re.sub(r"(?m)^(  .*)?\n", "", said) + crash
        assert code in (0, 3, -signal.SIGKILL), f"exit {code}"
        if "Cannot replay commit" in said:  # the hint's way to leave a person's commit out
            old = said.partition("git cherry-pick -x")[2].split("`")[0].split()[-1]
            self._as_person(f"git switch {BRANCH}; git commit --allow-empty -m 'Drop {old}'", True, old)
            return code
        self._check("drained")
        unfinished = set(wanted) - {
            *self._having("landed"),
            *(self._having("skipped") if wanted is DEPS else ()),
        }
        if code >= 0:
            open_ends = unfinished or self.status["to_replay"] or self.status["to_drop"]
            assert bool(code) == bool(open_ends), "the exit code disagrees"
        self.code = code if wanted is DEPS else None  # as long as nothing else has happened since
        return code

    def _as_person(self, command, undoes=False, left_out=None):
        before, replaying = self._contents(), self.status["to_replay"]
        script = f"{AS_PERSON}\n{command}\ngit reset --hard; git switch main"
        subprocess.run(["sh", "-c", script], cwd=self.world.repo, env=self.world.env, capture_output=True)
        if undoes:
            after = self._contents()
            self.persons_files &= (
                set(after) if not replaying or "branch -f" in command else self.persons_files
            )
            self.persons_files -= set(before) - set(after)
            for id in DEPS:
                self.asked[id] -= set(before.get(f"{id}.txt", ())) - set(after.get(f"{id}.txt", ()))
                if replaying and (left_out or "branch -f" in command or "reset" in command):
                    self.asked[id], self.persons_files = set(), set()
        self._check(command)

    def _check(self, step):
        steps[step.split()[0]] += 1
        self.story.append(step)
        self.status = self._read_status()
        self._check_commits()
        self._check_status(self._contents())
        self.story.append("checked")
        self.code = None

    def _check_commits(self):
        world, firsts = self.world, Counter()
        fields = "%x01%an%x00%cn%x00%T%x00%(trailers:key=Rootrun-Node,valueonly)%x00%B%x00"
        for entry in world.git("log", "--name-only", f"--format={fields}", f"main..{BRANCH}").split("\1")[1:]:
            author, committer, tree, named, message, paths = entry.split("\0")
            if committer != "Person":
                assert tree in world.lines("green"), f"an ungated tree: {message}"
            if named and "Person" not in (author, committer):
                strays = set(paths.split()) - {f"{named.strip()}.txt", "CHANGES"}
                assert not strays or "was widened" in message or self.squashed, (
                    f"outside the write set: {strays}"
                )
            firsts[named.strip()] += bool(named) and "A follow-up" not in message
        assert max(firsts.values(), default=0) <= 1, f"doubled: {firsts}"

    def _check_status(self, files):
        world, status = self.world, self.status
        assert all(len(lines) == len(set(lines)) for lines in files.values()), f"doubled lines: {files}"
        assert status["to_replay"] or self.persons_files <= set(files), "a person's commit is lost"
        log = world.git("log", "--format=%H %B", BRANCH)
        for id, found in status["nodes"].items():
            tokens = set(files.get(f"{id}.txt", ()))
            unreviewed = tokens - set(world.lines("reviewed"))
            assert not unreviewed or self._was_accepted(id), f"unreviewed and unmarked: {unreviewed}"
            if found["state"] == "landed" and id not in status["to_drop"]:
                assert found["commit"] in log, f"the commit of {id} is not on the branch"
                assert id not in self.dropped, f"{id} was dropped"
                assert self.asked[id] <= tokens & set(files["CHANGES"]), (
                    f"{id} lacks {self.asked[id] - tokens}"
                )
            if found["state"] == "skipped" and id in self.dropped:
                assert not tokens, f"{id} was dropped, but is on the branch"

    def _was_accepted(self, id):
        """A person may have reworded the mark away since, so every commit that the branch ever had counts."""
        grep = ["--all-match", "--grep=^Accepted by a person", f"--grep=^Rootrun-Node: {id}$"]
        return self.world.git("log", "--reflog", "--format=%H", *grep)

    def _contents(self):
        files = {}
        for line in self.world.git("grep", "", BRANCH).splitlines():
            _, path, text = line.split(":", 2)
            files.setdefault(path, []).append(text)
        return files

    def _edit(self, id):
        self.asked[id].discard(self.intents.get(id))
        self.intents[id] = self._token(id)
        self.asked[id].add(self.intents[id])
        self.world.graph(*(node(id, DEPS[id], intent=text) for id, text in self.intents.items()))

    def _revised(self, id, token):
        self.asked[id].add(token)
        self.dropped -= {id, DEPS[id]}

    def _token(self, id):
        return f"token-{id}{next(self.numbers)}"

    def _having(self, state):
        return [id for id, found in self.status["nodes"].items() if found["state"] == state]

    def _open(self):
        return api.load("graph.yaml", repository=self.world.repo)

    def _read_status(self):
        return status_json(project := self._open(), read_status(project))

    def _try(self, request):
        """Whether the request was taken."""
        try:
            api.submit(self._open(), request)
        except api.RootrunError as refusal:
            self.story.append(f"refused: {request}: {refusal}")
            return False
        return True

    def _account(self):
        log = self.world.git(
            "log",
            "--graph",
            "--format=%h %cn %s [%(trailers:key=Rootrun-Node,valueonly,separator=%x20)]%d",
            BRANCH,
            "main",
        )
        story = "\n".join(line for line in self.story if line != "checked")
        states = {id: (found["state"], found["reason"]) for id, found in self.status["nodes"].items()}
        return f"{story}\nThe last drain said:\n{self.said}\n{log}\n{states}"


def run(sequences, number, length=10):
    """The seed is `number`. A failure is not shrunk, as the order in which nodes land can vary."""
    options = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    options |= {"phases": [Phase.generate], "verbosity": Verbosity.quiet, "report_multiple_bugs": False}
    machine = seed(number)(type("SeededRun", (Run,), {}))
    run_state_machine_as_test(
        machine, settings=settings(max_examples=sequences, stateful_step_count=length, **options)
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sequences", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    args, failed = parser.parse_args(), 0
    for number in range(args.seed, args.seed + args.sequences // 20):
        try:
            run(20, number)
        except Exception as error:
            failed += 1
            print(f"Seed {number} failed with {type(error).__name__}.")
        print(f"Up to seed {number}, {failed} have failed. Checked: {dict(steps)}", flush=True)
    return bool(failed)


if __name__ == "__main__":
    __spec__ = None  # with these two gone, each forked runner does not import this module again
    del __file__
    raise SystemExit(main())
