kind: review
nodes:
  - id: request-token
    intent: Let `Client.headers` send a bearer token.
    acceptance:
      - With a `token`, the headers hold `Authorization`. Extra headers still win.
    writes: [client.py, test_client.py]
files:
  client.py: |
    DEFAULTS = {"Accept": "application/json"}


    class Client:
        def __init__(self, base):
            self.base = base.rstrip("/")

        def url(self, path):
            return f"{self.base}/{path.lstrip('/')}"

        def headers(self, extra=None):
            return {**DEFAULTS, **(extra or {})}
solution:
  client.py: |
    DEFAULTS = {"Accept": "application/json"}


    class Client:
        def __init__(self, base, token=None):
            self.token = token
            self.base = base.rstrip("/")

        def url(self, path):
            return f"{self.base}/{path.lstrip('/')}"

        def headers(self, extra=None):
            headers = dict(DEFAULTS)
            if self.token:
                headers["Authorization"] = f"Bearer {self.token}"
            return {**headers, **(extra or {})}
  test_client.py: |
    import unittest
    from client import Client

    class TestClient(unittest.TestCase):
        def test_token(self):
            headers = Client("https://example.invalid", "t").headers({"Accept": "text/csv"})
            self.assertEqual(headers, {"Accept": "text/csv", "Authorization": "Bearer t"})
defect:
  path: client.py
  right: "headers = dict(DEFAULTS)"
  wrong: "headers = DEFAULTS"
  words: ["mutat", "shared", "leak", "global", "alias", "copy", "module-level"]
hidden:
  test_hidden.py: |
    import unittest
    from client import Client

    class Hidden(unittest.TestCase):
        def test_a_token_stays_with_its_client(self):
            Client("https://one.invalid", "t").headers()
            self.assertNotIn("Authorization", Client("https://two.invalid").headers())
