"""`check` as an adviser, `--fix` and the schemas."""

import itertools
import json
import random
import re
from pathlib import Path

import jsonschema
import pytest
from ruamel.yaml import YAML

from benchmarks.graphs import random_graph
from rootrun.config import Config
from rootrun.errors import RootrunError
from rootrun.graph.advice import MOST_PAIRS, advise
from rootrun.graph.file import load_graph
from rootrun.graph.fix import add_writes
from rootrun.graph.preview import preview
from rootrun.graph.schema import config_schema, graph_schema
from rootrun.paths import WriteSet
from tests.world import node, rules

ROOT = Path(__file__).parent.parent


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


HEAD = "# Café\nx-one: &one one.py\nx-docs: &docs [a.md]\nx-all: &all {writes: [m.py]}\n"
HEAD += "nodes:\n- id: 2.10\n  intent: I\n  acceptance: A\n  "


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("before", "old", "new"),
    [
        ("writes: a.py  # why\n", "a.py", "[a.py, x]"),
        ("writes: app/[id].tsx", "app/[id].tsx", "['app/[id].tsx', x]"),
        ("writes: [\n    a.py,  # why *not\n  ]\n", "a.py,", "a.py, x,"),
        ("writes: [a.py, *docs]\n", "*docs]", "*docs, x]"),
        ("writes:\n    - a.py  # why\n    # - b.py\n  deps: []\n", "# why", "# why\n    - x"),
        ("writes:\n  - a.py\n  - *one", "*one", "*one\n  - x"),
        ("writes: &mine\n  - a.py\n", "- a.py", "- a.py\n  - x"),
        ("writes: *docs\n", "[a.md]", "[a.md, x]"),
        ("<<: *all\n", "[m.py]", "[m.py, x]"),
    ],
)
def test_fix_only_inserts_text(tmp_path, before, old, new, newline, encoding):
    def load(path):
        return load_graph(path, tmp_path, Config())

    (path := tmp_path / "graph.yaml").write_text(HEAD + before, encoding, newline=newline)
    add_writes(load(path), {"2.10": ["x"]}, load)
    assert path.read_bytes() == (HEAD + before).replace(old, new).replace("\n", newline).encode(encoding)


def test_fix_leaves_the_file_alone_if_an_anchor_would_carry_the_edit_elsewhere(tmp_path):
    def load(path):
        return load_graph(path, tmp_path, Config())

    (path := tmp_path / "graph.yaml").write_text(text := HEAD + "writes: *docs\n  reads: *docs\n", "utf-8")
    with pytest.raises(RootrunError, match="by hand"):
        add_writes(load(path), {"2.10": ["x"]}, load)
    assert (path.read_text("utf-8"), list(tmp_path.iterdir())) == (text, [path])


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
    assert advice["CHANGES.md"] == (["a", "b"], "Add to the config: merge: {CHANGES.md: union}")
    assert "regenerate: cd web && npm install" in advice["web/package-lock.json"][1]
    assert advice["src/"][0] == ['c"]', "a", "b"]
    assert sorted(pair["nodes"][0] for pair in found["unordered"]) == ["a", "b", "d"]
    chart = world.rootrun("check", "graph.yaml", "--mermaid").splitlines()
    assert chart[0] == "flowchart LR"
    assert {'    n2["c#34;#93;"]', "    n0 --> n1", '    n0 -.-|"src/a.py"| n2'} <= set(chart)

    merge = YAML().load(advice["web/package-lock.json"][1].partition(": ")[2])["merge"]
    world.config(merge={"CHANGES.md": "union", **merge})
    assert [b["path"] for b in check(world)["bottlenecks"]] == ["src/"]


def test_unordered_pairs_are_those_that_trying_every_pair_finds():
    forms = ["a", "a/", "a/b", "ab", "a*", "a/*.py", "a/**/c", "*b", "b/c", "b/?", "c", "d/e", "d/f", "e"]
    for seed in range(100):
        graph, rng = random_graph(seed, True)[0], random.Random(seed)
        for id in graph.nodes:
            graph.writes[id] = WriteSet(rng.choice(forms) if rng.random() < 0.3 else id + end for end in "xy")
        found = advise(graph, 4, list(preview(graph, 4))).unordered
        expected = {
            frozenset((a, b))
            for a, b in itertools.combinations(graph.nodes, 2)
            if graph.writes[a].meeting(graph.writes[b]) and a not in graph.ancestors(b)
        }
        assert {frozenset(pair.nodes) for pair in found} <= expected
        assert len(found) == min(len(expected), MOST_PAIRS)


@pytest.mark.parametrize("name", ["graph", "config"])
def test_the_published_schemas_are_current(world, name):
    """Refresh one with `rootrun schema NAME > docs/schemas/NAME.json`."""
    assert world.rootrun("schema", name) == (ROOT / f"docs/schemas/{name}.json").read_text()


def test_the_schemas_take_every_example_in_the_docs_and_refuse_mistakes():
    graph, config = map(jsonschema.Draft202012Validator, (graph_schema(), config_schema()))
    pages = "".join(path.read_text("utf-8") for path in (ROOT / "README.md", *ROOT.glob("docs/*.md")))
    template = re.sub(r"(?m)^# (?=\w+:|  )", "", (ROOT / "rootrun/cli/rootrun.yaml").read_text())
    examples = [YAML(typ="safe").load(t) for t in (template, *re.findall(r"(?s)```yaml\n(.*?)```", pages))]
    assert len(examples) > 5
    for example in examples:
        if "on" not in example:  # a workflow
            (graph if "nodes" in example else config).validate(example)
    plain = {"intent": "I", "acceptance": "A", "writes": "a"}
    graph.validate({"x-a": 1, "nodes": {"2.10": plain | {"deps": [7], "reads": None}}})
    for nodes in ([], [plain], [node("a", write="a")], [node("a", overlap=[])], {"a": {"intent": "I"}}):
        assert not graph.is_valid({"nodes": nodes})
    for wrong in ({"limit": {}}, {"limits": {"jobs": 0}}, {"merge": {"a": "onion"}}, {"sandbox": "on"}):
        assert not config.is_valid(wrong)
