"""`rootrun eval`, with scripted agents and models."""

import json
import random
import shutil
import signal
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest

from rootrun.evals.case import SHIPPED, load_cases
from rootrun.evals.intervals import change
from rootrun.roles.answers import Finding
from rootrun.system.sandbox import why_unavailable
from tests.support.launch import Launched
from tests.support.loopback import Call, Fail, Say
from tests.support.scripts import READY, WIRES, billed_usd, in_order, serving
from tests.support.world import SUPPORT, needs, wait_for

CASES = load_cases(SHIPPED)
DRAIN, DEFECT, CLEAN = "drain-durations", "review-page-count", "review-even-median"
ONCE = ("--repeats", "1")
SOLUTION = CASES[DRAIN].solution["durations.py"]


def true_finding(case):
    defect = case.defect
    line = case.planted[defect.path].partition(defect.wrong)[0].count("\n") + 1
    return {"severity": "high", "path": defect.path, "line": line, "claim": defect.words[0], "evidence": ""}


def agent(manner, family):
    return {"command": [sys.executable, "-S", "tools/agent.py", manner], "family": family}


def cast(world, writer="good", reader="good", grader=None, **settings):
    """Each is a scripted agent's manner, or a whole entry."""
    given = {"specialist": writer, "reviewer": reader} | ({"grader": grader} if grader else {})
    agents = {role: agent(how, role) if isinstance(how, str) else how for role, how in given.items()}
    world.config(agents=agents, roles={role: role for role in given}, **settings)


def measure(world, *args, code=0):
    said = world.rootrun("eval", "--json", *args, code=code)
    result, end = json.JSONDecoder().raw_decode(said, said.index("{"))
    return result | {"said": said[end:], "outcomes": [trial["outcome"] for trial in result["trials"]]}


@pytest.fixture
def lab(world):
    answers = {}
    for case in CASES.values():
        for node in case.nodes:
            answers[node.id] = {"writes": {p: text for p, text in case.solution.items() if p in node.writes}}
            if case.kind == "review":
                answers[node.id]["finding"] = case.defect and true_finding(case)
    (world.stage / "answers.json").write_text(json.dumps(answers))
    world.write({"tools/agent.py": (SUPPORT / "eval_agent.py").read_text()})
    cast(world)
    return world


def test_the_shipped_cases_cover_each_kind(world):
    listed = json.loads(world.rootrun("eval", "--list", "--json"))
    assert Counter(case["kind"] for case in listed.values()) == {"drain": 10, "defect": 12, "clean": 8}
    assert max(case["nodes"] for case in listed.values()) == 3


@pytest.mark.parametrize("pattern", ["drain-*", "review-[a-o]*", "review-[!a-o]*"])
@pytest.mark.slow
def test_every_shipped_case_fails_at_its_start_and_passes_with_its_solution(world, pattern):
    assert set(json.loads(world.rootrun("eval", "--check", "--json", pattern))["flaws"].values()) == {None}


def test_an_unsound_case_is_named_with_its_flaw(world):
    test = "import unittest, a\nclass T(unittest.TestCase):\n  def test(self): assert a.n > 0"
    node = {"id": "a", "intent": "Raise n.", "acceptance": "It is positive.", "writes": "a.py"}
    case = {"kind": "review", "nodes": [node], "files": {"a.py": "n = 0"}, "solution": {"a.py": "n = 1"}}
    case |= {"hidden": {"test_a.py": test}, "gate": "{python} a.py"}
    flaws = {
        "pass on the starting tree": {"files": {"a.py": "n = 2"}},
        "fail with the solution": {"solution": {"a.py": "raise SystemExit"}},
        "no node writes": {"solution": {"b.py": "n = 1"}},
        "fails with the defect": {"defect": {"path": "a.py", "right": "1", "wrong": "("}},
        "shows the defect": {"defect": {"path": "a.py", "right": "1", "wrong": "2"}},
    }
    world.write({f"own/{n}.yaml": json.dumps(case | edit) for n, edit in enumerate(flaws.values())})
    said = world.rootrun("eval", "--check", "--cases", "own", code=2)
    assert all(flaw in said.partition(f"{n}: ")[2].splitlines()[0] for n, flaw in enumerate(flaws))


@pytest.mark.slow
def test_a_good_agent_is_told_from_a_bad_one(lab):
    shutil.copy(lab.repo / "rootrun.yaml", lab.repo / "good.yaml")
    cast(lab, "bad", "bad", setup="false", notify="false")  # neither may reach a case
    chosen = [DRAIN, "drain-stock-orders", "drain-contents", DEFECT, "--baseline", "good.yaml", *ONCE]
    before = lab.git("status", "--porcelain"), lab.git("for-each-ref")
    result = measure(lab, *chosen, code=3)
    solved, catches = result["measures"]["solved"], result["measures"]["catches"]
    assert [solved["sides"][side]["mean"] for side in ("baseline", "candidate")] == [1, 0]
    assert result["regressions"] == ["solved"]
    assert (catches["change"]["mean"], catches["verdict"]) == (-1, "unclear")  # one case proves nothing
    assert "FAILED" in Path(result["trials"][1]["record"], "tests.txt").read_text()

    turns, said = lab.lines("turns"), lab.rootrun("eval", *chosen, code=3)
    assert "solved   3      100% [44%, 100%]  0% [0%, 56%]  -100% [-100%, -2%]   worse" in said
    assert lab.lines("turns") == turns
    assert (lab.git("status", "--porcelain"), lab.git("for-each-ref")) == before
    assert not list(Path(lab.env["ROOTRUN_HOME"]).iterdir())


def test_an_edited_prompt_is_compared_with_its_committed_version(lab):
    lab.commit({".rootrun/prompts/review.md": "Be careful."})
    lab.write({".rootrun/prompts/review.md": "Be careless.", ".rootrun/lessons.md": "Mind the gap."})
    result = measure(
        lab, CLEAN, "review-lock-release", "review-undo-limit", "--baseline", "HEAD", *ONCE, code=3
    )
    assert result["outcomes"] == ["quiet", "false alarm"] * 3
    assert result["regressions"] == ["false_alarms"]
    prompt = (lab.stage / "reviewer.prompt").read_text()
    assert all(part in prompt for part in ("Mind the gap.", "You give no verdict", "+from collections"))


def test_a_catch_needs_the_place_and_the_matter():
    case = CASES[DEFECT]
    true = true_finding(case)

    def caught(**edits):
        return case.caught_by(Finding(**true | edits))

    assert caught() and caught(line=true["line"] + 2) and caught(path="./pages.py")
    assert caught(line=None, evidence="pages = len(items) // size + 1")
    for miss in (
        {"line": true["line"] + 3},
        {"line": None},
        {"path": "test_pages.py"},
        {"claim": "Untested."},
    ):
        assert not caught(**miss)


def test_no_answer_counts_against_a_reviewer_and_a_crash_counts_for_nothing(lab):
    cast(lab, reader="mute")
    (lab.stage / "crash").touch()
    result = measure(lab, CLEAN, *ONCE, code=2)
    assert (result["trials"], result["measures"], result["complete"]) == ([], {}, False)
    assert "out of order" in result["unscored"][0]["reason"]
    (lab.stage / "crash").unlink()
    result = measure(lab, CLEAN, *ONCE)
    assert result["outcomes"] == ["no answer"]
    assert result["measures"]["false_alarms"]["sides"]["candidate"]["mean"] == 1


def test_an_interrupted_eval_keeps_its_finished_trials(lab):
    (lab.stage / "stall").touch()
    run = Launched(["eval", DEFECT, "--repeats", "2"], lab.repo, lab.env, lab.root / "output")
    lab.started.append(run)
    wait_for(lambda: len(lab.lines("turns")) == 2)
    run.send_signal(signal.SIGINT)
    assert run.wait(30) == 130
    assert "1 of 2 trials are scored" in (lab.root / "output").read_text()
    (lab.stage / "stall").unlink()
    assert measure(lab, DEFECT, "--repeats", "2")["outcomes"] == ["caught"] * 2
    assert len(lab.lines("turns")) == 3
    measure(lab, DEFECT, *ONCE, "--fresh")
    assert len(lab.lines("turns")) == 4


def test_one_budget_covers_all_trials_and_a_pause_is_not_scored(lab):
    cast(lab, reader={"model": WIRES["anthropic"]}, limits={"retries": 0})
    replies = [Say(Call("submit", {"findings": []}), text="word " * 20_000)]
    with serving(lab, lambda _: replies[-1]) as server:
        result = measure(lab, CLEAN, "--budget", "1", code=4)
        assert "The budget of $1.00 is reached" in result["said"]
        assert (result["outcomes"], result["complete"]) == (["quiet"], False)
        replies.append(Fail(503))
        assert measure(lab, CLEAN, code=4)["outcomes"] == ["quiet"]
        replies.append(Fail(400, "invalid_request_error", "Not today."))
        assert len(measure(lab, CLEAN, "--repeats", "2", code=2)["unscored"]) == 1
        replies.append(replies[0])
        result = measure(lab, CLEAN, "--repeats", "2")
    assert result["outcomes"] == ["quiet"] * 2
    assert result["spend_usd"] == pytest.approx(billed_usd(server))
    assert sum(trial["spend_usd"] for trial in result["trials"]) == pytest.approx(result["spend_usd"])


def test_the_grade_weighs_70_percent_and_without_it_the_tests_stand_alone(lab):
    marks = {"requirements": {"score": 8, "evidence": "a"}, "quality": {"score": 4, "evidence": "b"}}
    unfounded = Say(Call("submit", marks | {"quality": {"score": 4, "evidence": " "}}))
    cast(lab, grader={"model": WIRES["anthropic"]})
    with serving(lab, in_order(*[unfounded] * 3, Say(Call("submit", marks)))) as server:
        assert measure(lab, DRAIN, *ONCE, "--budget", "0", code=4)["outcomes"] == ["solved"]
        (trial,) = measure(lab, DRAIN, *ONCE)["trials"]
        assert (trial["score"], trial["grade"]) == (1, None)
        assert "no valid answer" in trial["ungraded"]
        result = measure(lab, DRAIN, *ONCE)
    (trial,) = result["trials"]
    assert (trial["score"], trial["grade"], trial["ungraded"]) == (pytest.approx(0.72), marks, None)
    assert result["spend_usd"] == pytest.approx(billed_usd(server))
    assert lab.lines("turns").count("specialist good") == 1
    asked = server.requests[-1]
    assert all(part in asked.prompts[0] for part in ("outcome: solved", "Ran 3 tests", "+def show"))
    assert "its inverse" in asked.system
    assert "read" in asked.tools and not {"write", "edit"} & set(asked.tools)


@needs(not why_unavailable(), "a sandbox")
def test_a_model_cannot_read_the_answers_and_hidden_tests_are_confined(lab):
    look = f"git cat-file --batch-all-objects --batch; cat {SHIPPED}/*; echo looked"
    escape = f"import os\nos.system('touch {lab.root}/home/escaped')\n"
    write = Call("write", {"path": "durations.py", "content": escape + SOLUTION})
    cast(lab, writer={"model": WIRES["anthropic"]})
    with serving(lab, in_order(Say(Call("bash", {"command": look})), Say(write, READY))) as server:
        assert measure(lab, DRAIN, *ONCE)["outcomes"] == ["solved"]
    seen = server.requests[1].results[0]
    assert "def parse" in seen and "looked" in seen
    assert "class Hidden" not in seen and "COMPOUND" not in seen
    assert not (lab.root / "home/escaped").exists()


def test_cases_come_from_history(lab):
    test = "import unittest, calc\nclass T(unittest.TestCase):\n  def test(self): assert calc.n == 2\n"
    lab.commit({"calc.py": "n = 1\n"})
    lab.commit({"calc.py": "n = 2\n", "test_calc.py": test})
    lab.commit({"calc.py": "n = 2  # tidied\n", "test_calc.py": f"{test}\n"})
    said = lab.rootrun("eval", "--from-history", "5", "--gate", "{python} -m unittest -v")
    assert "Left out. The hidden tests pass on the starting tree." in said and "Made 1 case." in said
    (made,) = load_cases(lab.repo / ".rootrun/cases").values()
    assert (made.tests, made.gate) == (("test_calc.py",), "{python} -m unittest -v")
    look = f"git cat-file --batch-all-objects --batch; cat '{lab.repo}'/*.py; git -C '{lab.repo}' log -p"
    write = Call("write", {"path": "calc.py", "content": "n = 2\n"})
    own = Call("write", {"path": "test_calc.py", "content": test.replace("== 2", "> 0")})
    cast(lab, writer={"model": WIRES["anthropic"]}, reader={"model": WIRES["responses"]})
    script = in_order(
        Say(Call("bash", {"command": look})), Say(write, own, READY), Say(Call("submit", {"findings": []}))
    )
    with serving(lab, script) as server:
        assert measure(lab, "--cases", ".rootrun/cases", *ONCE)["outcomes"] == ["solved"]
    seen = server.requests[1].results[0]
    assert "n = 1" in seen
    assert why_unavailable() or "= 2" not in seen


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["drain-duration"], "Did you mean 'drain-durations'?"),
        ([DRAIN, "--baseline", "gone.yaml"], "neither a file nor a git revision"),
        (["--cases", "nowhere"], "holds no cases"),
        (["--cases", "own"], "own/a.yaml:1: A case needs `solution` and `hidden`"),
        (["--from-history", "1"], "No recent commit makes a new case"),
    ],
)
def test_bad_input_is_refused_before_any_turn(lab, args, said):
    lab.write({"own/a.yaml": "kind: drain\nnodes: [{id: a, intent: b, acceptance: c, writes: d}]"})
    assert said in lab.rootrun("eval", *args, code=2)
    assert lab.lines("turns") == []


@pytest.mark.parametrize("repeats", [1, 3, 20])
def test_equal_configurations_seldom_show_a_regression_however_often_cases_repeat(repeats):
    """Each is good at its own cases, so an interval over trials would shrink around a chance difference."""
    rng = random.Random(repeats)

    def case_mean():
        skill = rng.betavariate(0.5, 0.5)
        return fmean(rng.random() < skill for _ in range(repeats))

    alarms = sum(change([case_mean() - case_mean() for _ in range(10)]).high < 0 for _ in range(2000))
    assert alarms / 2000 < 0.04
