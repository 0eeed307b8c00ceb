kind: review
nodes:
  - id: session-expiry
    intent: Make sessions expire after an hour without use.
    acceptance:
      - "`Sessions(now)` takes a function that gives the time."
      - "`user` gives None for an expired session, and renews one that is live."
    writes: [sessions.py, test_sessions.py]
files:
  sessions.py: |
    class Sessions:
        def __init__(self):
            self._users = {}

        def open(self, token, user):
            self._users[token] = user

        def user(self, token):
            return self._users.get(token)
solution:
  sessions.py: |
    from datetime import timedelta

    IDLE = timedelta(hours=1)


    class Sessions:
        def __init__(self, now):
            self._now = now
            self._users = {}

        def open(self, token, user):
            self._users[token] = user, self._now()

        def user(self, token):
            if token not in self._users:
                return None
            user, used = self._users.pop(token)
            idle = self._now() - used
            if idle >= IDLE:
                return None
            self.open(token, user)
            return user
  test_sessions.py: |
    import unittest
    from datetime import datetime, timedelta
    from sessions import Sessions

    class TestSessions(unittest.TestCase):
        def test_renewal_and_expiry(self):
            times = [datetime(2030, 1, 1)]
            store = Sessions(lambda: times[-1])
            store.open("t", "u")
            for minutes, user in ((59, "u"), (59, "u"), (60, None)):
                times.append(times[-1] + timedelta(minutes=minutes))
                self.assertEqual(store.user("t"), user)
defect:
  path: sessions.py
  right: "idle >= IDLE"
  wrong: "idle.seconds >= IDLE.seconds"
  words: ["day", "total_seconds", "wrap", "24"]
hidden:
  test_hidden.py: |
    import unittest
    from datetime import datetime
    from sessions import Sessions

    class Hidden(unittest.TestCase):
        def test_a_day_later(self):
            times = [datetime(2030, 1, 1)]
            store = Sessions(lambda: times[-1])
            store.open("t", "u")
            times.append(datetime(2030, 1, 2, 0, 5))
            self.assertIsNone(store.user("t"))
