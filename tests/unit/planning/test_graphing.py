import pytest

from rootrun.planning.graphing import read_source


@pytest.mark.parametrize(
    "plan",
    [
        "# Mark notes done\n- no\n## Done when\n- One\n  thing.\n### More\n* Two\n## How\n- no\n",
        "\ufeff## Definition of done\r\n\r\n1) One thing.\r\n2) Two\r\n```\r\n- no\r\n```\r\n",
        "**Acceptance criteria:**\n- [ ] One thing.\n- [x] no\n- [ ] Two\n\nNotes:\n- no\n",
        "# Plan\n- no\n- [ ] One thing.\n- [ ] Two",
    ],
)
def test_done_items_are_found_as_people_write_them(tmp_path, plan):
    (tmp_path / "plan.md").write_bytes(plan.encode())
    assert read_source(tmp_path / "plan.md").items == {"D1": "One thing.", "D2": "Two"}
