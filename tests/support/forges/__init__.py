"""Two forges for the tests, with the same methods for what people do there: a real Gitea, and a loopback GitHub.

Each repository has these accounts. `owner` runs rootrun, `writer` may write, and `stranger` may only read.
"""

ACCOUNTS = ("owner", "writer", "stranger")
