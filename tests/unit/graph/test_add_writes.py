import pytest

from rootrun.config import Config
from rootrun.errors import RootrunError
from rootrun.graph.add_writes import add_writes
from rootrun.graph.file import load_graph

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
