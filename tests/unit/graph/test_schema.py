import re

import jsonschema
from ruamel.yaml import YAML

from rootrun.graph.schema import config_schema, graph_schema
from tests.support.world import ROOT, node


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
