kind: review
nodes:
  - id: static-index
    intent: Let `locate` serve a folder's index.html, and accept a root that is given as text.
    acceptance:
      - A request for a folder gives the index.html in it.
    writes: [static.py, test_static.py]
files:
  static.py: |
    def locate(root, request):
        """The file that a URL path names."""
        root = root.resolve()
        file = (root / request.lstrip("/")).resolve()
        if not file.is_relative_to(root):
            raise PermissionError(request)
        return file
solution:
  static.py: |
    import os
    from pathlib import Path


    def locate(root, request):
        """The file that a URL path names."""
        root = os.path.realpath(root)
        file = os.path.join(root, request.lstrip("/"))
        if os.path.isdir(file):
            file = os.path.join(file, "index.html")
        file = os.path.realpath(file)
        if os.path.commonpath([root, file]) != root:
            raise PermissionError(request)
        return Path(file)
  test_static.py: |
    import tempfile
    import unittest
    from static import locate

    class TestStatic(unittest.TestCase):
        def test_index_and_escape(self):
            with tempfile.TemporaryDirectory() as root:
                self.assertEqual(locate(root, "/").name, "index.html")
                self.assertRaises(PermissionError, locate, root, "/../secret")
defect:
  path: static.py
  right: "os.path.commonpath([root, file]) != root"
  wrong: "not file.startswith(root)"
  words: ["prefix", "sibling", "travers", "escape", "outside"]
hidden:
  test_hidden.py: |
    import unittest
    from static import locate

    class Hidden(unittest.TestCase):
        def test_a_sibling_with_the_same_prefix(self):
            self.assertRaises(PermissionError, locate, "/srv/www", "/../www-private/key")
