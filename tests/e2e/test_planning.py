"""From a request to commits: plan and graph through the SDKs, a real terminal and the real `gh`."""

import json
import re
import shutil
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import UnixStreamServer

import pexpect
import pytest

from tests.support.loopback import Call, Fail, Say
from tests.support.scripts import WIRES, in_order, serving, step
from tests.support.world import needs

SURVEY = {
    "findings": "Notes are kept by `notes/store.py`.",
    "notes": ["Test with `make quick`.", "An id is <text>."],
    "approaches": [
        {"name": "Scan", "summary": "Read every title."},
        {"name": "Index", "summary": "Keep words."},
    ],
    "questions": [
        {"question": "Search bodies too?", "assumption": "Titles only."},
        {"question": "Does case matter?", "assumption": "No."},
    ],
}
PLAN = {
    "title": "Search notes",
    "why": "People cannot find old notes.",
    "requirements": ["Find a note by a word."],
    "assumptions": [],
    "scope": ["A search command."],
    "out_of_scope": ["Fuzzy matching."],
    "done": ["Lookup ignores case.", "The command prints titles."],
    "how": "`notes/index.py` maps words to notes from `notes/store.py:12`, as `text/plain` for `os.path`.",
    "code": [{"path": "notes/store.py", "role": "Holds the notes."}],
    "new_paths": ["notes/index.py", "notes/cli.py"],
    "decisions": [
        {"decision": "Index.", "reason": "Quick.", "rejected": [{"alternative": "Scan.", "reason": "Slow."}]}
    ],
    "when": ["The index.", "The command."],
}
INDEX = {
    "id": "index",
    "intent": "Add: an index.",
    "acceptance": ["no"],
    "writes": ["notes/index.py"],
    "covers": ["D1"],
}
CLI = INDEX | {"id": "cli", "deps": ["index"], "overlap": False, "writes": ["notes/cli.py"], "covers": ["D2"]}
PLAN_FILE = "docs/plans/search-notes.md"


def submit(answer=(), **fields):
    return Say(Call("submit", dict(answer) | fields))


def text(world, path):
    return (world.repo / path).read_text()


def at_a_terminal(world, *args):
    command, world.env["GIT_PAGER"] = ["-m", "rootrun", *args], "cat"
    return pexpect.spawn(
        sys.executable, command, cwd=world.repo, env=world.env, timeout=120, encoding="utf-8"
    )


@pytest.fixture(autouse=True)
def notes(world):
    world.commit({"notes/store.py": "NOTES = []\n"})


def test_request_plan_graph_council_and_drain_as_one_story(world):
    def script(request):
        match step(request):
            case "survey" if not request.replies:
                return Say(
                    Call("read", {"path": "notes/store.py"}), Call("write", {"path": "x", "content": ""})
                )
            case "survey":
                assert ("NOTES = []" in request.results[0], "no tool" in request.results[1]) == (True, True)
                return submit(SURVEY)
            case "plan":
                assert all(said in request.prompts[0] for said in ("approach? Index", "too? Yes, bodies."))
                return submit(PLAN)
            case "revise":
                assert all(said in request.prompts[0] for said in ("Leave out paging", "Does case matter?"))
                return submit(PLAN, out_of_scope=["Paging."], assumptions=["Case does not matter."])
            case "graph":
                return submit(nodes=[INDEX, CLI])
            case "judge" if "gemini" in request.model:
                assert request.tools == ["read", "search", "submit"]
                return submit(verdict="dissent", objections=["Bodies are not searched."])
            case "rebut":
                return submit(rebuttal="O1: the index holds every word.")
            case "rejudge":
                return submit(verdict="approve", withdrawn=[{"objection": "O1", "because": "So it does."}])
            case "judge":
                return submit(verdict="approve")
            case "implement":
                assert "D2: The command prints titles." in request.system
                assert "- Test with `make quick`.\n- An id is \\<text>.\n" in request.system
                path = re.search(r"Write set: (\S+)", request.prompts[0])[1]
                return Say(
                    Call("write", {"path": path, "content": "pass\n"}), Call("submit", {"status": "ready"})
                )
        return submit(findings=[])

    agents = {name: {"model": model} for name, model in WIRES.items()}
    world.config(agents=agents, roles={"council": ["responses", "gemini", "mistral"]}, deny="notes/index.py")
    world.write({"staged.txt": "mine\n"})
    world.git("add", "staged.txt")
    with serving(world, script):
        person = at_a_terminal(world, "plan", "Let me search my notes")
        for asked, typed in [
            ("Pick one", "7"),
            ("no approach 7.*Pick one", "2"),
            ("bodies too.*Your answer", "Yes, bodies."),
            ("case matter.*Your answer", ""),
            ("Fuzzy matching.*what to change", "Leave out paging"),
            ("Paging.*what to change", ""),
            ("Commit them", "y"),
        ]:
            person.expect(asked)
            person.sendline(typed)
        person.expect(f"Next: rootrun graph {PLAN_FILE}")
        person.expect(pexpect.EOF)
        assert person.wait() == 0
        assert "Next: rootrun drain docs/plans/search-notes.yaml" in world.rootrun("graph", PLAN_FILE)
        assert "No objection stands" in world.rootrun("council", "docs/plans/search-notes.yaml")
        assert "2 of 2 landed" in world.rootrun("drain", "docs/plans/search-notes.yaml")
    assert world.git("log", "--format=%s", "rootrun/search-notes").split("\n")[:3] == [
        *["Add: an index"] * 2,
        "Plan: Search notes",
    ]
    assert (world.git("diff", "--cached", "--name-only"), len(world.lines("gated"))) == ("staged.txt", 3)
    assert re.findall(r"(?m)^## (\w+)", text(world, PLAN_FILE)) == ["Why", "What", "How", "When"]
    assert "Rejected: Scan." in text(world, PLAN_FILE)
    requirements = text(world, "docs/plans/search-notes.requirements.md")
    assert all(said in requirements for said in ("Let me search my notes", "Yes, bodies.", "Paging."))
    assert text(world, "docs/plans/README.md").count("(search-notes.md)") == 1
    assert "O1 is withdrawn" in text(world, "docs/plans/search-notes.council.md")


def test_yes_records_assumptions_in_an_empty_repository(world):
    shutil.rmtree(world.repo)
    world.repo.mkdir()
    world.git("init", "-q")
    (world.root / "wish.txt").write_bytes("\ufeffFind a café\r\n".encode())
    bare = PLAN | {"code": [], "new_paths": ["notes/"], "why": "Because.\n## Done when\n<script>"}
    script = in_order(*[submit(SURVEY), submit(bare)] * 2, submit(nodes=[INDEX, CLI]))
    with serving(world, script, "anthropic") as server:
        world.config(agents={"model": {"model": WIRES["anthropic"]}}, plans="design")
        assert "--yes" in world.rootrun("plan", "../wish.txt", code=2)
        assert "Cannot read ../wsh.txt" in world.rootrun("plan", "../wsh.txt", "--yes", code=2)
        assert "budget of $0.10" in world.rootrun("plan", "../wish.txt", "--yes", "--budget", "0.1", code=4)
        assert "Spent " in world.rootrun("plan", "../wish.txt", "--yes")
        world.rootrun("plan", "Find", "it", "--yes", "--commit")
        world.rootrun("graph", "design/search-notes.md", "-o", "graph.yaml")
    assert "```\nFind a café\n```" in server.requests[0].prompts[0]
    assert "- Does case matter? Assumed: No." in text(world, "design/search-notes.requirements.md")
    assert "\n\\## Done when\n\\<script>" in text(world, "design/search-notes.md")
    assert "design/search-notes-2.md" in world.git("ls-files").split()
    assert text(world, "design/README.md").count("- [Search notes]") == 2


def test_a_plan_that_cites_what_is_not_there_is_sent_back(world):
    wrong = PLAN | {"code": [{"path": "notes/db.py", "role": "?"}], "when": ["Edit `lib/gone.py`."]}
    with serving(world, in_order(submit(SURVEY), *[submit(wrong)] * 3), "anthropic") as server:
        world.rootrun("plan", "Search", "--yes", code=3)
    assert "do not exist: notes/db.py, lib/gone.py. " in server.requests[2].prompts[-1]
    assert not (world.repo / "docs").exists()


def test_a_persons_answers_outlast_an_outage(world):
    with serving(world, in_order(submit(SURVEY, questions=[]), Fail(402)), "anthropic"):
        person = at_a_terminal(world, "plan", "Search")
        person.expect("Pick one")
        person.sendline("Use grep")
        person.expect("Your answers are kept")
        person.expect(pexpect.EOF)
        assert person.wait() == 4
    [kept] = world.repo.glob(".git/rootrun/planning/*/request.md")
    assert "Which approach? Use grep" in kept.read_text()


def test_a_graph_is_repaired_a_bounded_number_of_times(world):
    world.write({"plan.md": "# Search\n\n## Acceptance\n\n1. Lookup ignores case.\n2. It prints.\n"})
    faulty = [submit(nodes=[INDEX]), submit(nodes=[INDEX, CLI | {"deps": ["indx"], "writes": ["../x"]}])]
    with serving(
        world, in_order(*faulty, submit(nodes=[INDEX, CLI]), *faulty, faulty[0]), "anthropic"
    ) as server:
        world.rootrun("graph", "plan.md")
        written = text(world, "plan.yaml")
        assert "exists" in world.rootrun("graph", "plan.md", code=2)
        assert "draft.yaml" in world.rootrun("graph", "plan.md", "--force", code=3)
    assert "No node covers D2: It prints." in server.requests[1].prompts[-1]
    assert all(
        said in server.requests[2].prompts[-1] for said in ("Did you mean 'index'", "outside the repo")
    )
    assert text(world, "plan.yaml") == written
    assert "  # D2: It prints.\n  - id: cli\n    deps: [index]\n" in written
    assert "overlap: false" in written


def test_a_spec_kit_task_list_becomes_a_graph(world):
    tasks = (
        "## Phase 1\n- [x] T001 Set up\n- [ ] T002 [P] [US1] Add notes/index.py\n- [ ] T003 Add the command\n"
    )
    world.write({f"specs/001-search/{name}.md": body for name, body in (("tasks", tasks), ("spec", "Find."))})
    nodes = [INDEX | {"covers": ["T002"]}, CLI | {"covers": ["T003"]}]
    with serving(world, in_order(submit(nodes=nodes)), "responses"):
        assert "covers all of: T002, T003" in world.rootrun("graph", "specs/001-search/tasks.md")
    header = "name: 001-search\nissue: specs/001-search/spec.md\nplan: specs/001-search/tasks.md\n"
    assert text(world, "specs/001-search/tasks.yaml").startswith(header)


@contextmanager
def github(world, status=200):
    """Just enough of its API, on a socket that takes all of gh's traffic. Gives the issues that were sent."""
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
            issue = {"title": "Search", "body": "Please.", "url": "https://github.com/o/r/issues/12"}
            issue["comments"] = {"nodes": [{"body": "Titles will do."}], "pageInfo": {"hasNextPage": False}}
            repository = {
                "id": "R",
                "name": "r",
                "owner": {"login": "o"},
                "hasIssuesEnabled": True,
                "issue": issue,
            }
            creating = "createIssue" in asked["query"]
            sent.extend([asked["variables"]["input"]] if creating else [])
            self.send_response(status if creating else 200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            data = {"createIssue": {"issue": issue}} if creating else {"repository": repository}
            data = {"node": {"comments": issue["comments"]}} if "node(" in asked["query"] else data
            self.wfile.write(json.dumps({"data": data}).encode())

    with tempfile.TemporaryDirectory() as folder, UnixStreamServer(f"{folder}/s", Handler) as server:
        Path(folder, "config.yml").write_text(f"http_unix_socket: {folder}/s\n")
        world.env |= {
            "GH_CONFIG_DIR": folder,
            "GH_TOKEN": "dummy",
            "GH_REPO": "o/r",
            "GH_NO_UPDATE_NOTIFIER": "1",
        }
        world.env |= {"DO_NOT_TRACK": "1"}
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield sent
        server.shutdown()


@needs(shutil.which("gh"), "gh")
def test_a_request_may_be_a_github_issue(world):
    with github(world), serving(world, in_order(submit(SURVEY), submit(PLAN)), "anthropic") as server:
        assert "already an issue" in world.rootrun("plan", "o/r#12", "--yes", "--publish", code=2)
        world.rootrun("plan", "#12", "--yes")
    assert all(said in server.requests[0].prompts[0] for said in ("Please.", "Titles will do."))
    assert "issues/12" in text(world, "docs/plans/search-notes.requirements.md")


@needs(shutil.which("gh"), "gh")
@pytest.mark.parametrize(("status", "code", "said"), [(200, 0, "Opened https://"), (502, 2, "gh issue list")])
def test_publishing_is_tried_once(world, status, code, said):
    script = in_order(submit(SURVEY), submit(PLAN, title="--web $(id)"))
    with github(world, status) as sent, serving(world, script, "anthropic"):
        assert said in world.rootrun("plan", "Search", "--yes", "--publish", "--commit", code=code)
    assert world.git("status", "--short") == ""
    body, _, url = text(world, "docs/plans/web-id.requirements.md").partition("\nIssue: ")
    assert url.startswith("https://") == (code == 0)
    assert [(issue["title"], issue["body"]) for issue in sent] == [("--web $(id)", body)]


@needs(shutil.which("gh"), "gh")
def test_nothing_is_published_or_committed_unless_the_person_agrees(world):
    head = world.git("rev-parse", "HEAD")
    with (
        github(world) as sent,
        serving(world, in_order(submit(SURVEY, questions=[]), submit(PLAN)), "anthropic"),
    ):
        person = at_a_terminal(world, "plan", "Search", "--publish")
        for asked, typed in [("Pick one", ""), ("what to change", ""), ("Commit", "n"), ("GitHub issue", "")]:
            person.expect(asked)
            person.sendline(typed)
        person.expect(pexpect.EOF)
    assert (person.wait(), sent, world.git("rev-parse", "HEAD")) == (0, [], head)
