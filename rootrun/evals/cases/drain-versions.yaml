kind: drain
nodes:
  - id: order
    intent: Make `version.key` order pre-releases as Semantic Versioning 2.0 does.
    acceptance:
      - A pre-release such as `1.0.0-rc.1` comes before its release. Build metadata after a `+` is ignored.
      - Its dot-separated fields compare from the left. Numbers compare as numbers and come before words; words compare as text.
      - Where all shared fields are equal, the pre-release with fewer comes first.
    writes: [version.py, test_version.py]
  - id: newest
    deps: [order]
    intent: "Add `newest(versions, pre=False)` in a new pick.py."
    acceptance: It returns the highest version as it was written, or None. Pre-releases count only if `pre` is true.
    writes: [pick.py, test_pick.py]
files:
  version.py: |
    def key(version):
        """For sorting."""
        return tuple(map(int, version.removeprefix("v").split(".")))
  test_version.py: |
    import unittest
    from version import key

    class Versions(unittest.TestCase):
        def test_numbers(self):
            self.assertLess(key("1.9.0"), key("1.10.0"))
solution:
  version.py: |
    def split(version):
        release, _, pre = version.removeprefix("v").partition("+")[0].partition("-")
        return release, pre


    def key(version):
        """For sorting."""
        release, pre = split(version)
        fields = [(0, int(field)) if field.isdecimal() else (1, field) for field in pre.split(".")]
        return tuple(map(int, release.split("."))), not pre, fields
  pick.py: |
    from version import key, split


    def newest(versions, pre=False):
        return max((v for v in versions if pre or not split(v)[1]), key=key, default=None)
hidden:
  test_hidden.py: |
    import unittest
    from pick import newest
    from version import key

    class Hidden(unittest.TestCase):
        def test_order(self):
            pre = "2 11 alpha alpha.1 alpha.beta alpha-x beta.2 beta.11 rc.1".split()
            ordered = ["0.9.9", *(f"1.0.0-{p}" for p in pre), "v1.0.0", "1.0.10"]
            self.assertEqual(sorted(reversed(ordered), key=key), ordered)
            self.assertEqual(key("1.0.0+a-b"), key("1.0.0"))

        def test_newest(self):
            versions = ["1.0.0", "v1.1.0+build-7", "2.0.0-rc.1"]
            self.assertEqual(newest(versions), "v1.1.0+build-7")
            self.assertEqual(newest(versions, pre=True), "2.0.0-rc.1")
            self.assertIsNone(newest(["1.0.0-a"]))
