kind: review
nodes:
  - id: atomic-save
    intent: Make `save` atomic, so that a failure leaves the old file whole.
    acceptance:
      - If the data cannot be written, the file keeps its content and no other file is left behind.
    writes: [store.py, test_store.py]
files:
  store.py: |
    import json


    def save(path, data):
        """Raises TypeError for data that JSON cannot hold."""
        with open(path, "w") as file:
            json.dump(data, file)


    def load(path):
        with open(path) as file:
            return json.load(file)
solution:
  store.py: |
    import json
    import os


    def save(path, data):
        """Raises TypeError for data that JSON cannot hold."""
        draft = f"{path}.{os.getpid()}.new"
        file = open(draft, "x")
        try:
            with file:
                json.dump(data, file)
            os.replace(draft, path)
        except Exception:
            os.remove(draft)
            raise


    def load(path):
        with open(path) as file:
            return json.load(file)
  test_store.py: |
    import os
    import tempfile
    import unittest
    from contextlib import suppress
    from store import load, save

    class TestStore(unittest.TestCase):
        def test_a_failure_keeps_the_old_file(self):
            with tempfile.TemporaryDirectory() as folder:
                save(f"{folder}/a", [1])
                with suppress(TypeError):
                    save(f"{folder}/a", [2, object()])
                self.assertEqual((load(f"{folder}/a"), os.listdir(folder)), ([1], ["a"]))
defect:
  path: store.py
  right: "    except Exception:\n        os.remove(draft)\n        raise\n"
  wrong: "    except Exception:\n        os.remove(draft)\n"
  words: ["raise", "swallow", "silent", "propagat", "suppress"]
hidden:
  test_hidden.py: |
    import os
    import tempfile
    import unittest
    from contextlib import suppress
    from store import save

    class Hidden(unittest.TestCase):
        def test_a_failure_is_reported(self):
            with tempfile.TemporaryDirectory() as folder:
                with suppress(TypeError):
                    save(f"{folder}/a", object())
                    self.fail("nothing was raised")
                self.assertEqual(os.listdir(folder), [])
