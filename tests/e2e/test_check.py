"""`check` as an adviser, `--fix` and the schemas."""

import json

import pytest
from ruamel.yaml import YAML

from tests.support.world import ROOT, node, rules


def check(world, *args):
    return json.loads(world.rootrun("check", "graph.yaml", "--json", *args))


def test_a_drain_lets_a_node_write_what_its_manifest_implies(world):
    world.commit({"pyproject.toml": "[project]\n", "uv.lock": ""})
    world.graph(node("a", writes="pyproject.toml"))
    found = check(world)["nodes"]["a"]
    assert (found["writes"], list(found["evidence"])) == (["pyproject.toml", "uv.lock"], ["uv.lock"])
    world.on("a.implement", "echo a >> pyproject.toml; echo a > uv.lock")
    world.drain()
    assert world.steps("a") == ["implement", "review"]
    assert "nothing to add" in world.rootrun("check", "graph.yaml", "--fix")  # it has landed


def test_history_and_past_widenings_suggest_paths_and_fix_writes_them_in(world):
    for version in "12345":
        world.commit({"api.py": version, "docs/api é.md": version})
    world.graph(node("old", writes="cli.py"), name="earlier")
    world.on("old.implement", "echo 1 > cli.py; echo 1 > help.txt")
    world.on("old.rule", rules(F1=False))
    world.drain()
    text = "nodes:\n  a: {intent: A, acceptance: A, writes: [api.py]}  # mine\n"
    text += "  b: {intent: B, acceptance: B, writes: cli.py}\n"
    world.write({"graph.yaml": text})
    nodes = check(world)["nodes"]
    assert (nodes["a"]["suggested"], nodes["b"]["suggested"]) == (["docs/api é.md"], ["help.txt"])
    said = world.rootrun("check", "graph.yaml")
    assert "5 of the 5 commits that changed api.py" in said
    assert "node old, which wrote cli.py, had to be widened" in said
    assert "Added to b: help.txt" in world.rootrun("check", "graph.yaml", "--fix")
    fixed = text.replace("[api.py]", '[api.py, "docs/api é.md"]').replace("cli.py", "[cli.py, help.txt]")
    assert (world.repo / "graph.yaml").read_text() == fixed


def test_check_names_what_holds_the_graph_back(world):
    world.commit({"web/package.json": "{}", "web/package-lock.json": "{}"})
    world.graph(
        node("a", writes="src/a.py CHANGES.md"),
        node("b", "a", "src/b.py CHANGES.md"),
        node('c"]', writes="src/ web/package-lock.json"),
        node("d", writes="web/package.json"),
    )
    found = check(world)
    assert found["critical_path"] == ["a", "b", 'c"]']
    assert found["speed_up"] == 1.33
    advice = {b["path"]: (b["nodes"], b["advice"]) for b in found["bottlenecks"]}
    assert advice["CHANGES.md"] == (["a", "b"], "Add to rootrun.yaml: merge: {CHANGES.md: union}")
    assert "regenerate: cd web && npm install" in advice["web/package-lock.json"][1]
    assert advice["src/"][0] == ['c"]', "a", "b"]
    assert sorted(pair["nodes"][0] for pair in found["unordered"]) == ["a", "b", "d"]
    chart = world.rootrun("check", "graph.yaml", "--mermaid").splitlines()
    assert chart[0] == "flowchart LR"
    assert {'    n2["c#34;#93;"]', "    n0 --> n1", '    n0 -.-|"src/a.py"| n2'} <= set(chart)

    merge = YAML().load(advice["web/package-lock.json"][1].partition(": ")[2])["merge"]
    world.config(merge={"CHANGES.md": "union", **merge})
    assert [b["path"] for b in check(world)["bottlenecks"]] == ["src/"]


@pytest.mark.parametrize("name", ["graph", "config"])
def test_the_published_schemas_are_current(world, name):
    """Refresh one with `rootrun schema NAME > docs/schemas/NAME.json`."""
    assert world.rootrun("schema", name) == (ROOT / f"docs/schemas/{name}.json").read_text()
