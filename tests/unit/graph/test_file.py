"""Graph and config files."""

import unicodedata

import pytest

from rootrun.config import Config, load_config
from rootrun.errors import FileError
from rootrun.graph.file import load_graph

GRAPH = """\
nodes:
  - id: café
    intent: |
      Écrire un résumé.
      Two lines.
    acceptance: It works.
    writes: [docs/résumé.md, notes/]
  - id: 2.10
    deps: [café]
    intent: Second.
    acceptance: [It works.]
    writes: ./b.py
"""

FLOW = """{"nodes": {café: {intent: "Écrire un résumé.\\nTwo lines.", acceptance: [It works.],
  writes: [docs/résumé.md, notes/]},
  "2.10": {deps: café, intent: Second., acceptance: It works., writes: [b.py]}}}"""

ANCHORS = """\
x-common: &common
  acceptance: It works.
  writes: overridden.py
x-docs: &docs [docs/résumé.md]
nodes:
  café:
    <<: *common
    intent: "Écrire un résumé.\\nTwo lines."
    deps:
    writes: [*docs, notes/]
  2.10:
    writes:
    - b.py
    -
    <<: [*common]
    deps: café
    intent: Second.
"""


@pytest.fixture
def load(tmp_path):
    def load(content, config=None):
        path = tmp_path / "my graph.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_graph(path, tmp_path, config or Config())

    return load


@pytest.fixture
def config(tmp_path):
    def config(text):
        (tmp_path / "rootrun.yaml").write_text(text)
        return load_config(tmp_path / "rootrun.yaml")

    return config


def problems(read, content):
    with pytest.raises(FileError) as caught:
        read(content)
    return [(p.line, p.cause, p.hint) for p in caught.value.problems]


@pytest.mark.parametrize(
    "saved",
    [
        GRAPH.encode("utf-8-sig"),
        GRAPH.replace("\n", "\r\n").encode("utf-8-sig"),
        GRAPH.replace("\n", "\r\n").encode("utf-16"),
        unicodedata.normalize("NFD", GRAPH),
        f"# notes\n---\n{GRAPH}\n---\n",
        FLOW,
        ANCHORS,
    ],
    ids=["bom", "crlf", "utf-16", "decomposed", "markers", "flow", "anchors"],
)
def test_a_graph_reads_the_same_however_it_is_saved(load, saved):
    graph = load(saved)
    assert graph.name == "my-graph"
    assert list(graph.nodes) == ["café", "2.10"]
    assert graph.nodes["café"].intent == "Écrire un résumé.\nTwo lines."
    assert graph.nodes == load(GRAPH).nodes


def test_the_spec_hash_is_fixed(load):
    assert load(GRAPH).nodes["2.10"].spec == "43a5e4eab6c8bdf7"


def test_ids_stay_as_typed(load):
    ids = ["2.10", "007", "no", "null", "1e3", "2026-01-01"]
    text = "".join(f"- {{id: {id}, intent: x, acceptance: x, writes: a}}\n" for id in ids)
    assert list(load("nodes:\n" + text).nodes) == ids


def test_all_problems_are_listed_at_once(load):
    text = """\
plan: missing.md
nodes:
  - id: schema
    intent: x
    intent: y
    acceptance: x
    writes: []
  - id: docs
    deps: [shema]
    intnt: x
    acceptance: x
    writes:
      - ../secrets
      - .git/config
  - {id: docs, intent: x, acceptance: x, writes: a}
  - {id: a, deps: b, intent: x, acceptance: x, writes: a}
  - {id: b, deps: a, intent: x, acceptance: x, writes: a, reviewer: gtp}
"""
    found = problems(load, text)
    assert [p[:2] for p in found] == [
        (1, "Cannot read the plan 'missing.md': No such file or directory."),
        (5, "Duplicate key 'intent'."),
        (7, "This list is empty."),
        (8, "'intent' is missing."),
        (9, "Node 'docs' depends on unknown node 'shema'."),
        (10, "Unknown key 'intnt'."),
        (13, "'../secrets' is outside the repository."),
        (14, "'.git/config' is in .git."),
        (15, "Duplicate id 'docs'."),
        (16, "These nodes depend on each other in a cycle: a -> b -> a."),
        (17, "Unknown agent 'gtp'."),
    ]
    assert [found[4][2], found[5][2]] == ["Did you mean 'schema'?", "Did you mean 'intent'?"]


BOMB = "x-0: &a0 {a: x}\n" + "".join(
    f"x-{n + 1}: &a{n + 1} {{{', '.join(f'k{k}: *a{n}' for k in range(9))}}}\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("", 1, "no nodes"),
        ("- a\n", 1, "must be a mapping"),
        ("nodes:\n\t- id: a\n", 2, "Not valid YAML"),
        (GRAPH.replace("./b.py", "*.py"), 12, "Not valid YAML"),
        (GRAPH.replace("./b.py", "a.py, b.py"), 12, "several paths"),
        (GRAPH.replace("./b.py", "/etc/passwd"), 12, "outside the repository"),
        (GRAPH.replace("[It works.]", "[Returns: 4]"), 11, "must be text"),
        (GRAPH.replace("deps: [café]", "deps: [2.10]"), 9, "cycle"),
        (GRAPH.encode("latin-1"), 2, "not UTF-8"),
        ("name: a..b\n" + GRAPH, 1, "cannot name a branch"),
        ("nodes: &n {a: *n}", 1, "without end"),
        (BOMB, 1, "expands"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_bad_graph_is_refused_at_its_line(load, content, line, words):
    [(at, cause, _)] = problems(load, content)
    assert at == line
    assert words in cause


def test_implied_writes_follow_a_chain(load, config):
    graph = load(GRAPH, config("implies: {gen/: lock, notes/schema.yaml: [gen/client/]}"))
    assert graph.writes["café"].patterns == ("docs/résumé.md", "notes/", "gen/client/", "lock")
    assert graph.writes["2.10"].patterns == ("b.py",)


def test_a_family_is_who_trained_the_model(config):
    agents = config("""\
agents:
  a: {model: "openrouter:anthropic/claude-opus-5.5"}
  b: {model: "ollama:gpt-oss:20b"}
  c: {command: python3 'my agent.py', family: Claude}
  d: {cli: codex}
  e: {model: "chat:my-model", base_url: "http://127.0.0.1:8080/v1", family: Mine}
sandbox: off
""").agents
    assert [a.trained_by for a in agents.values()] == ["anthropic", "openai", "anthropic", "openai", "mine"]
    assert agents["c"].command == ("python3", "my agent.py")


def test_config_problems_have_lines_and_hints(config):
    text = """\
agents:
  a: {model: "antropic:claude-opus-5-5"}
  b: {command: [x]}
  c: {model: "openai:gpt-6.2-sol", pirce: 1}
roles: {reviewer: d}
limits:
  jobs: 0
  budget: 5
  node_usd: inf
"""
    assert [(line, hint) for line, _, hint in problems(config, text)] == [
        (2, "Did you mean 'anthropic'?"),
        (3, "Add `family:` with who trained its model."),
        (4, "Did you mean 'price'?"),
        (5, "Choose from: a, b, c."),
        (7, "Input should be greater than 0."),
        (8, "Did you mean 'budget_usd'?"),
        (9, "Input should be a finite number."),
    ]


def test_stated_limits(load, tmp_path):
    (tmp_path / "plan.md").write_text("x" * 200_001)
    too_much = {
        "over 5,000,000 bytes": "#" * 5_000_001,
        "over 5,000 nodes": "nodes: [" + "a," * 5001 + "]",
        "5,000,000 characters": f"x-a: &a {'x' * 100_000}\nx-b: [{'*a,' * 60}]",
        "plan is over 200,000 bytes": "plan: plan.md\n" + GRAPH,
        "over 1,000 characters": GRAPH.replace("b.py", "b" * 1001),
    }
    for words, content in too_much.items():
        [(_, cause, _)] = problems(load, content)
        assert words in cause


def test_keys_may_be_in_any_case_but_names_keep_theirs(load, config):
    shouted = "Nodes:\n  Nodes: {Intent: Do., ACCEPTANCE: Done., Writes: [A.py]}\n"
    assert (
        load(shouted).nodes
        == load("nodes: [{id: Nodes, intent: Do., acceptance: Done., writes: A.py}]").nodes
    )
    found = config("Agents: {env: {Command: x, Family: Mine}}\nMCP: {M: {Command: y, Env: {KEY: v}}}\n")
    assert (found.agents["env"].family, found.mcp["M"].env) == ("Mine", {"KEY": "v"})


def test_a_choice_may_be_in_any_case(config):
    typed = "agents: {a: {cli: OpenCode, family: x}}\nforge: {kind: GitHub}\nsandbox: Off\n"
    assert config(typed) == config(typed.lower())


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (f"```yaml\n{GRAPH}```\n", 1, "Markdown code fence"),
        (GRAPH.replace("acceptance: It", "acceptance:\xa0It"), 6, "no-break space"),
        (GRAPH.replace("    intent: Second", "\xa0\xa0  intent: Second"), 10, "no-break space"),
    ],
)
def test_what_pasting_leaves_behind_is_named(load, text, line, words):
    with pytest.raises(FileError) as raised:
        load(text)
    assert any(problem.line == line and words in problem.cause for problem in raised.value.problems)


@pytest.mark.parametrize(
    "text", ["# Plan\n\nAdd search.\n\n- One: a: b\n```sh\n```\n", "# Plan\n\nGoal: x\n"]
)
def test_a_plan_in_place_of_a_graph_is_named(tmp_path, text):
    (plan := tmp_path / "PLAN.md").write_text(text)
    with pytest.raises(FileError, match="Markdown document"):
        load_graph(plan, tmp_path, Config())
    plan.write_text(GRAPH)
    assert list(load_graph(plan, tmp_path, Config()).nodes) == ["café", "2.10"]
