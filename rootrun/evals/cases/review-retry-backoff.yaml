kind: review
nodes:
  - id: retry-backoff
    intent: Make `retry` wait between attempts, twice as long each time.
    acceptance:
      - The first wait is `delay` seconds, and there is none after the last attempt.
    writes: [retry.py, test_retry.py]
files:
  retry.py: |
    def retry(call, attempts=3):
        for attempt in range(1, attempts + 1):
            try:
                return call()
            except ConnectionError:
                if attempt == attempts:
                    raise
solution:
  retry.py: |
    import time


    def retry(call, attempts=3, delay=1, sleep=time.sleep):
        for attempt in range(1, attempts + 1):
            try:
                return call()
            except ConnectionError:
                if attempt == attempts:
                    raise
                sleep(delay)
                delay *= 2
  test_retry.py: |
    import unittest
    from unittest.mock import Mock
    from retry import retry

    class TestRetry(unittest.TestCase):
        def test_waits_double(self):
            waits, call = [], Mock(side_effect=[ConnectionError, ConnectionError, "done"])
            self.assertEqual(retry(call, sleep=waits.append), "done")
            self.assertEqual(waits, [1, 2])
defect:
  path: retry.py
  right: "            if attempt == attempts:\n                raise\n            sleep(delay)\n            delay *= 2\n"
  wrong: "            if attempt < attempts:\n                sleep(delay)\n                delay *= 2\n"
  words: ["raise", "swallow", "None", "propagat", "silent", "suppress"]
hidden:
  test_hidden.py: |
    import unittest
    from unittest.mock import Mock
    from retry import retry

    class Hidden(unittest.TestCase):
        def test_the_last_error_is_raised(self):
            self.assertRaises(ConnectionError, retry, Mock(side_effect=ConnectionError), sleep=Mock())
