from rootrun.workspace.hooks import checks_in


def test_checks_are_told_apart_where_the_hook_names_them():
    assert checks_in(
        "ruff check....Passed\nmypy...(no files to check)Skipped\ntests....Failed\n- hook id: t\n"
    ) == {
        "ruff check": True,
        "tests": False,
    }
    assert checks_in("✓ a test of its own\nall good...\n") == {}
