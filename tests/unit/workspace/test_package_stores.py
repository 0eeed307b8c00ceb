import os
import sys
from pathlib import Path

import pytest

from rootrun.workspace.package_stores import find_stores


@pytest.mark.parametrize(
    ("variables", "config", "linked"),
    [
        ({}, "", True),
        ({"UV_LINK_MODE": "copy"}, "", False),
        ({}, 'link-mode = "copy"', False),
        ({"UV_CACHE_DIR": "inside"}, "", False),
    ],
)
def test_a_store_is_linked_to_unless_the_user_chose_otherwise(
    tmp_path, monkeypatch, variables, config, linked
):
    (checkout := tmp_path / "checkout").mkdir()
    (checkout / "uv.toml").write_text(config)
    monkeypatch.delenv("UV_LINK_MODE", raising=False)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), os.pathsep)
    for name, value in ({"UV_CACHE_DIR": str(tmp_path / "cache")} | variables).items():
        monkeypatch.setenv(name, value)
    assert find_stores(checkout, ["uv sync"]).uv == (tmp_path / "cache" if linked else None)
    assert os.listdir(checkout) == ["uv.toml"]
