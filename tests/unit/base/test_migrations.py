import pytest

from rootrun.base.migrations import clash, migration_at


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("app/migrations/0002_a.py", "app/migrations/0002_b.py", True),
        ("db/migration/V2_1__a.sql", "db/migration/V2.1__b.sql", True),
        ("migrations/postgres/2_a/up.sql", "migrations/postgres/002_b/up.sql", True),
        ("migrations/2_a.up.sql", "migrations/2_a.down.sql", False),
        ("a/migrations/0002_a.py", "b/migrations/0002_b.py", False),
        ("migrations/2026_01_01_1200_a.php", "migrations/2026_01_01_1300_b.php", False),
        ("versions/3fa2_a.py", "versions/3bc1_b.py", False),
        ("versions/2026_01_01_a.py", "versions/2026_01_01_b.py", False),
        ("docs/migrating/1-a.md", "docs/migrating/1-b.md", False),
        ("posts/2026-01-01-a.md", "posts/2026-01-01-b.md", False),
    ],
)
def test_which_paths_take_the_same_number(one, other, expected):
    assert clash(migration_at(one), migration_at(other)) == expected
