"""A real Gitea and a loopback GitHub, with the same methods for what people do there.

Each repository has these accounts. `owner` runs rootrun, `writer` may write, and `stranger` may only read.
"""

ACCOUNTS = ("owner", "writer", "stranger")
