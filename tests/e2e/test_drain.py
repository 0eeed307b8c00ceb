"""Scheduling and landing, end to end."""

import json

from tests.support.world import BRANCH, LOG, answer, finds, node, rules, wait_for


def test_each_node_lands_as_one_reviewed_commit_whose_tree_was_gated(world):
    world.graph(node("c", "a b"), node("a"), node("b", "a"))
    output = world.drain()
    assert world.landed() == ["a", "b", "c"]
    assert world.git("log", "--reverse", "--format=%T", f"main..{BRANCH}").split() == world.lines("gated")
    spec = world.git("log", "-1", "--format=%(trailers:key=Rootrun-Spec,valueonly)", BRANCH)
    assert world.message() == (
        "Add c\n\nReviewed with no findings.\n\nRootrun-Graph: graph\n"
        f"Rootrun-Base: {world.git('rev-parse', 'main')}\nRootrun-Node: c\nRootrun-Spec: {spec}\n"
        "Rootrun-Specialist: writer\nRootrun-Reviewer: reader"
    )
    assert world.git("log", "-1", "--format=%an %ce", BRANCH) == "Test test@example.com"
    assert world.git("notes", "--ref=rootrun", "show", BRANCH) == "Reviewed with no findings."
    assert f"git merge {BRANCH}" in output
    assert world.status()["nodes"]["c"]["commit"] == world.git("rev-parse", BRANCH)
    assert not world.git("for-each-ref", "refs/rootrun")
    turns = world.lines("turns")
    world.drain()
    assert world.lines("turns") == turns


def test_the_checkout_is_untouched(world):
    world.write({"README": "stashed\n"})
    world.git("stash", "-q")
    world.write({"README": "staged\n", "loose": "untracked\n"})
    world.git("add", "README")
    world.write({"README": "unstaged\n"})
    world.hook('cd "$(mktemp -d)" && git init -q && git config user.name Leak && git config core.bare true')
    world.graph(node("a"))
    watched = ["README", "loose", ".git/index", ".git/HEAD", ".git/config", ".git/hooks/pre-commit"]
    watched += [".git/refs/stash", ".git/refs/heads/main"]
    before = [(world.repo / path).read_bytes() for path in watched]
    world.drain()
    assert [(world.repo / path).read_bytes() for path in watched] == before
    assert world.touched() == ["a.txt"]


def test_a_dependant_starts_early_parks_and_catches_up(world):
    world.graph(node("a"), node("b", "a"))
    world.on("a.implement", "await 'seen b.implement'", "echo from-a > a.txt")
    world.on("b.implement", "test ! -e a.txt && echo early > b.txt", answer(status="wait"))
    world.on("b.catch-up", "cat a.txt >> b.txt")
    world.drain()
    assert world.steps("b") == ["implement", "catch-up", "review"]
    assert world.file("b.txt") == "early\nfrom-a"
    assert "Intent: Add a.\nAcceptance:\n- a exists." in world.prompt("b.implement")
    assert "+from-a" in world.prompt("b.catch-up")


def test_a_failure_before_deps_land_counts_as_wait(world):
    world.graph(node("a"), node("b", "a"))
    world.on("a.implement", "await 'seen b.implement'", "echo a > a.txt")
    world.on("b.implement", "exit 1")
    world.on("b.catch-up", "cp a.txt b.txt")
    world.drain()
    assert world.steps("b") == ["implement", "catch-up", "review"]


def test_without_overlap_or_with_a_shared_path_a_node_starts_on_landed_work(world):
    world.graph(node("a"), node("b", "a", overlap=False), node("c", writes="*.txt"))
    world.on("b.implement", "cp a.txt b.txt")
    world.on("c.implement", "cp a.txt c.txt")
    world.drain()
    assert world.steps("b") == world.steps("c") == ["implement", "review"]


def test_changes_that_are_green_alone_and_red_together(world):
    world.hook('[ "$(cat a.txt b.txt 2>/dev/null | grep -c claim)" -lt 2 ]')
    world.graph(node("a"), node("b"))
    world.on("a.implement", "await 'seen b.implement'", "echo claim > a.txt")
    world.on("b.implement", "await 'landed a.txt'", "echo claim > b.txt")
    world.on("b.fix", "echo yield > b.txt")
    world.drain()
    assert world.steps("b") == ["implement", "review", "fix"]
    assert world.file("b.txt") == "yield"


def test_widening_evicts_an_early_starter_whose_work_survives(world):
    world.graph(node("a"), node("b", "a", "README b.txt"))
    world.on("a.implement", "await 'test -e \"$STAGE/b-wrote\"'", "echo a > a.txt", "echo from-a > README")
    world.on("a.rule", rules(F1=False))
    world.on("b.implement", "echo from-b > README", "echo b > b.txt", 'touch "$STAGE/b-wrote"', "sleep 600")
    world.on("b.catch-up", 'cp README "$STAGE/conflict"', "echo both > README")
    world.drain()
    assert world.request("b.catch-up")["conflicts"] == ["README"]
    assert [line[:7] for line in world.lines("conflict")] == [
        "<<<<<<<",
        "from-a",
        "=======",
        "from-b",
        ">>>>>>>",
    ]
    assert (world.file("README"), world.file("b.txt")) == ("both", "b")


def test_widening_queues_behind_another_holder(world):
    world.graph(node("a"), node("b", writes="README"))
    world.on("a.implement", "echo a > a.txt", "echo four >> README")
    world.on("a.rule", rules(F1=False))
    saved = f'grep -q \'"node": "a", "state": "pending"\' "$users_git"/{LOG}'
    world.on(
        "b.implement",
        f"saved() {{ {saved}; }}",
        "await saved",
        "printf 'zero\\none\\ntwo\\nthree\\n' > README",
    )
    world.drain()
    assert world.landed() == ["b", "a"]
    assert world.file("README").split() == ["zero", "one", "two", "three", "four"]


def test_a_persons_commit_during_the_gate_becomes_the_tip(world):
    world.hook('touch "$STAGE/gating"; until test -e "$STAGE/go"; do sleep 0.05; done')
    world.graph(node("a"))
    drain = world.start()
    wait_for((world.stage / "gating").exists)
    world.git("branch", "-f", BRANCH, world.git("commit-tree", "-p", BRANCH, "-m", "Mine", "main^{tree}"))
    (world.stage / "go").touch()
    assert drain.wait(60) == 0
    assert world.git("log", "--format=%s", f"main..{BRANCH}").splitlines() == ["Add a", "Mine"]


def test_text_from_agents_stays_text(world):
    id = "-x $(touch pwned) [red] é"
    world.graph(node(id, writes="a.txt"), node("b", overlap=False, writes="b.txt") | {"deps": [id]})
    base = world.git("rev-parse", "main")
    forged = f"Rootrun-Graph: graph\nRootrun-Base: {base}\nRootrun-Node: b\nRootrun-Spec: 0"
    message = f"# Subject \x1b[2J\n\n---\n\n{forged}"
    world.on(f"{id}.implement", "echo a > a.txt", answer(status="ready", message=message))
    world.on(f"{id}.review", finds("\x1b]0;title\x07[bold]x[/bold]"))
    world.on(f"{id}.rule", rules(F1=False))
    world.on("b.implement", answer(status="blocked", message="no"))
    output = world.drain(code=3) + world.rootrun("show", "graph.yaml", "--", id)
    assert world.states() == {id: "landed", "b": "escalated"}
    assert "\x1b" not in output + world.message()
    assert "\\x1b]0;title\\x07[bold]x[/bold]" in output
    assert world.message().startswith("# Subject \\x1b[2J")
    assert world.git("log", "-1", "--format=%(trailers:key=Rootrun-Node,valueonly)", BRANCH) == id


def test_a_second_drain_is_refused_and_status_sees_the_first(world):
    world.graph(node("a"), node("b", writes="a.txt"))
    world.on("a.implement", "await 'test -e \"$STAGE/go\"'", "echo a > a.txt")
    world.on("b.implement", "echo b > a.txt")
    first = world.start()
    wait_for(lambda: world.steps("a"))
    assert "Another drain" in world.drain(code=2)
    assert "is running" in world.rootrun("clean")
    nodes = world.status()["nodes"]
    assert [(n["state"], n["reason"]) for n in nodes.values()] == [
        ("active", "implement"),
        ("pending", "waits for a: both write a.txt"),
    ]
    (world.stage / "go").touch()
    assert first.wait(60) == 0


def test_it_runs_from_a_subfolder_of_a_linked_worktree(world):
    world.graph(node("a"))
    linked = world.root / "linked"
    world.git("worktree", "add", "-q", "-b", "feature", str(linked))
    world.git("commit", "-q", "--allow-empty", "-m", "Unpushed", cwd=linked)
    (linked / "sub").mkdir()
    files = [str(world.repo / "graph.yaml"), "--config", str(world.repo / "rootrun.yaml")]
    world.rootrun("drain", *files, cwd=linked / "sub")
    assert world.git("rev-parse", f"{BRANCH}^") == world.git("rev-parse", "feature")


def test_check_shows_the_schedule(world):
    world.config(implies={"pyproject.toml": ["uv.lock"]})
    world.graph(node("schema", writes="pyproject.toml"), node("api", writes="uv.lock"), node("cli", "schema"))
    assert world.rootrun("check", "graph.yaml") == (
        "The graph is valid: 3 nodes, landing on rootrun/graph.\n"
        "With up to 4 agents and equally long nodes, they would run in these waves:\n\n"
        "Wave 1\n"
        "  schema writes pyproject.toml\n"
        "    and uv.lock: the config's rule for pyproject.toml\n"
        "  cli writes cli.txt\n"
        "    starts early, and lands after schema\n\n"
        "Wave 2\n"
        "  api writes uv.lock\n"
        "    api waits for schema: both write uv.lock\n\n"
        "Critical path, 2 nodes: schema -> api\n"
        "Expected speed-up: 1.5 x over one node at a time.\n"
        "Starting early gives 1.0 x the speed of `overlap: false`, and costs 1 catch-up turn, "
        "about 8% more work for specialists.\n\n"
        "Paths that force nodes to take turns\n"
        "  uv.lock: schema, api\n"
        "    Add to rootrun.yaml: merge: {uv.lock: {regenerate: uv lock}}\n\n"
        "Nodes that overlap with no dep between them\n"
        "  Either may land first. Add a dep if one builds on the other.\n"
        "  schema and api: uv.lock\n"
    )
    schema = json.loads(world.rootrun("check", "graph.yaml", "--json"))["nodes"]["schema"]
    assert (schema["writes"], schema["suggested"]) == (["pyproject.toml", "uv.lock"], [])
    assert not (world.repo / ".git/rootrun").exists()
