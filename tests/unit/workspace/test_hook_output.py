from rootrun.workspace.hook_output import checks


def test_checks_are_told_apart_where_the_hook_names_them():
    assert checks(
        "ruff check....Passed\nmypy...(no files to check)Skipped\ntests....Failed\n- hook id: t\n", False
    ) == {
        "ruff check": True,
        "tests": False,
    }
    assert checks("✓ a test of its own\nall good...\n", True) == {"pre-commit": True}
