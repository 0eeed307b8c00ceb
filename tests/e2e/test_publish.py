"""`publish`: pushes, descriptions, stacks, forks, tokens and faults of the forge."""

import time

from rootrun import api
from tests.support.forges.team import on_either
from tests.support.world import BRANCH, answer, finds, node, rules

ISSUE = "https://example.com/owner/project/issues/12"


@on_either
def test_the_description_says_why_and_what_and_keeps_what_people_add(world, forge, team):
    plan = "# Search notes\n\n## Why\n\nPeople lose their `notes`.\n\n## What\n\nAn index.\n"
    issue = f"# Needs\n\nhttps://example.com/a/b/issues/9\n\n## The request\n\n```\nSearch\n\n{ISSUE}\n```\n"
    world.write({"plan.md": plan, "issue.md": issue})
    world.graph(node("a"), node("b", "a"), node("c", "b", overlap=False), plan="plan.md", issue="issue.md")
    world.on("a.review", finds("It is slow."))
    world.on("a.rule", rules(F1=False))
    world.on("c.implement.1", answer(status="blocked", message="Which one?"))
    team.drain(code=3)
    log = api.events(api.load("graph.yaml", repository=world.repo))
    refs = world.git("for-each-ref")
    assert "People lose" in team.publish("--dry-run", "--stack")
    assert world.git("for-each-ref") == refs
    assert (forge.pulls(), "rootrun" in world.git("ls-remote", "origin")) == ({}, False)
    assert api.events(api.load("graph.yaml", repository=world.repo)) == log

    team.publish("--draft")
    (pull,) = forge.pulls().values()
    assert (pull["title"].removeprefix("WIP: "), pull["draft"]) == ("Search notes", True)
    for text in ("People lose their `notes`.", "Node a: Add a.", "Reviewed with 1 finding, 0 upheld."):
        assert text in pull["body"]
    assert f"Node c (escalated): Add c.\n\nPart of {ISSUE}" in pull["body"]
    lead, _, tables = world.rootrun("report", "graph.yaml", "--markdown").partition("### Summary")
    assert (lead.startswith("**Purpose.**"), lead in pull["body"]) == (True, True)
    assert f"| b | open | {forge.url}/owner/" in tables
    before = forge.pulls(), world.git("ls-remote", "origin")
    assert "Nothing needed to change" in team.publish()
    assert (forge.pulls(), world.git("ls-remote", "origin")) == before

    edited = pull["body"].replace("### Commits", "Inside.\n\n    code\n\n### Commits")
    forge.edit(1, body=f"Above.\n\n{edited}\n\nBelow.".replace("\n", "\r\n"), title="Their title")
    world.resolve("c", "--guide", "The first.")
    team.sync()
    (pull,) = forge.pulls().values()
    assert pull["body"].startswith("Above.\n")
    assert pull["body"].endswith("\nInside.\n\n    code\n\nBelow.")
    assert (pull["body"].count("### Commits"), "Not complete" in pull["body"]) == (1, False)
    assert (f"Closes {ISSUE}" in pull["body"], pull["title"]) == (True, "Their title")


@on_either
def test_a_stack_follows_a_revision_a_drop_and_a_return(world, forge, team):
    team.start("a b", "--stack")
    world.graph(node("a"), node("b", "a", overlap=False), node("c", "a"))
    team.sync()
    world.revise("a", "More.")
    world.on("a.revise", "echo more > a.txt")
    world.drop("b")
    assert "still on the branch: b" in team.publish(code=2)
    team.sync()
    assert team.shape() == {1: ("main", ["Add a"]), 3: ("a", ["Add c"])}
    assert forge.pulls()[2]["state"] == "closed"
    world.resolve("b", "--retry")
    world.revise("a", "Still more.", "--follow-up")
    world.on("a.revise", "echo most > a.txt")
    team.sync()
    assert team.shape() == {
        1: ("main", ["Add a"]),
        3: ("a", ["Add c"]),
        4: ("c", ["Add b"]),
        5: ("b", ["Add a"]),
    }
    if forge.kind == "github":
        assert list(forge.stacks.values()) == [[1, 3, 4, 5]]
    team.publish("--no-stack")
    assert team.shape() == {6: ("main", ["Add a", "Add c", "Add b", "Add a"])}


@on_either
def test_reordering_a_stack_does_not_make_the_forge_count_a_part_as_merged(world, forge, team):
    world.graph(node("a"), node("b"))
    world.config(limits={"jobs": 1})
    team.drain()
    team.publish("--stack")
    a, b = world.commits()
    world.on_branch(f"git reset -q --hard main && git cherry-pick {b} {a}")
    team.publish()
    assert team.shape() == {1: ("b", ["Add a"]), 2: ("main", ["Add b"])}


def test_a_half_replayed_branch_is_not_published_and_its_comment_is_answered_later(world, forge, team):
    team.start("a b")
    forge.review(1, "writer", lines=[("a.txt", 1, "More.")])
    world.on("a.revise.1", answer(status="blocked", message="How much?"))
    world.on("a.revise", "echo more > a.txt")
    before = world.git("ls-remote", "origin")
    team.sync(code=3)
    assert "partway through a replay" in team.publish(code=2)
    forge.review(1, "writer", lines=[("a.txt", 1, "More."), ("b.txt", 1, "And here.")])
    assert (world.git("ls-remote", "origin"), forge.replies(1)) == (before, [])
    world.on("a.implement", "echo more > a.txt")
    world.resolve("a", "--guide", "A little.")
    world.on("b.revise", "echo more > b.txt")
    team.routes(1, "a")
    team.sync()
    assert (world.file("a.txt"), world.file("b.txt"), len(forge.replies(1))) == ("more", "more", 3)


def test_pushes_go_through_the_hook_and_nothing_but_rootrun_sees_a_token(world, forge, team):
    token = forge.tokens["owner"]
    world.env |= {
        "MINE": world.env.pop(forge.token_variable),
        "GH_TOKEN": "another-token-1",
        "COPY": f"x:{token}",
    }
    world.config(forge={"token_env": "MINE"}, setup='env >> "$STAGE/env"')
    world.hook(f'env >> "$STAGE/env"; echo {token}')
    world.hook(f'env >> "$STAGE/env"; cat > "$STAGE/refs"; echo Not on a Friday {token}; exit 1', "pre-push")
    world.on("a.implement", 'env >> "$STAGE/env"; echo a > a.txt')
    world.graph(node("a"))
    world.git("push", "-q", "--no-verify", forge.address(by="owner"), "main")
    world.drain()
    assert "Not on a Friday [masked]" in team.publish(code=2)
    assert f"refs/heads/{BRANCH} " in world.lines("refs")[0]
    assert (forge.pulls(), "rootrun" in world.git("ls-remote", "origin")) == ({}, False)
    world.hook('env >> "$STAGE/env"', "pre-push")
    team.publish()
    assert len(forge.pulls()) == 1
    stored = [
        *(world.repo / ".git/rootrun").rglob("*"),
        *(world.root / "home").rglob("*"),
        world.stage / "env",
    ]
    seen = b"".join(file.read_bytes() for file in stored if file.is_file())
    assert b"ROOTRUN_STEP=implement" in seen
    assert token.encode() not in seen
    assert b"another-token" not in seen


def test_a_token_comes_from_gh_and_one_for_github_com_goes_to_no_other_host(world, forge, team):
    token = world.env["GITHUB_TOKEN"] = world.env.pop(forge.token_variable)
    world.graph(node("a"))
    team.drain()
    assert "GH_ENTERPRISE_TOKEN, or run `gh auth login`" in team.publish(code=2)
    world.env["GH_ENTERPRISE_TOKEN"] = "an-expired-token-1"
    assert "401 Bad credentials" in team.publish(code=2)
    del world.env["GITHUB_TOKEN"], world.env["GH_ENTERPRISE_TOKEN"]
    (hosts := world.root / "home/.config/gh/hosts.yml").parent.mkdir(parents=True, exist_ok=True)
    host = forge.url.removeprefix("http://")
    hosts.write_text(f'"{host}":\n  user: owner\n  oauth_token: {token}\n')
    hosts.with_name("config.yml").write_text('version: "1"\n')
    if world.succeeds("command -v gh"):
        team.publish()
        assert len(forge.pulls()) == 1


def test_rate_limits_and_server_errors_cause_no_second_pull_request_or_reply(world, forge, team):
    limited = {
        "status": 403,
        "headers": {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3600},
    }
    faults = {
        "GET /repos/owner/project": [
            {"status": 502},
            {"status": 403, "headers": {"retry-after": 0}},
            limited,
        ],
        "POST /repos/owner/project/pulls": [{"status": 502, "takes_effect": True}, None, {"status": 500}],
        "POST /repos/owner/project/pulls/1/comments/101/replies": [{"status": 504, "takes_effect": True}],
    }
    forge.fault, forge.has_stacks = lambda request: (faults.get(request) or [None]).pop(0), False
    world.graph(node("a"), node("b", "a"), node("c", "b"))
    team.drain()
    assert "rate limit" in team.publish("--stack", code=4)
    team.publish("--stack")
    forge.review(1, "writer", lines=[("a.txt", 1, "More.")])
    world.on("a.revise", "echo more > a.txt")
    team.sync()
    assert (len(forge.pulls()), len(forge.replies(1)), any(faults.values())) == (3, 1, False)


@on_either
def test_from_a_fork_pull_requests_go_to_the_parent(world, forge, team):
    world.graph(node("a"), node("b", "a"))
    team.drain()
    forge.fork("stranger")
    world.git("remote", "add", "mine", forge.address("stranger"))
    world.git("remote", "remove", "origin")
    world.env[forge.token_variable] = forge.tokens["stranger"]
    team.publish("--stack")
    assert [pull["base"] for pull in forge.pulls().values()] == ["main", "main"]
    assert "rootrun" not in world.git("ls-remote", forge.address())
    forge.review(2, "writer", lines=[("b.txt", 1, "More.")])
    forge.merge(1, "squash", delete=False)
    assert "1 comment by writer, whose permission your token cannot read" in team.sync()
    assert (team.is_on_the_base(), "More." in team.prompts()) == (True, False)
    world.config(forge={"trust": "Writer"})
    world.on("b.revise", "echo more > b.txt")
    team.sync()
    assert (world.git("show", f"{forge.pulls()[2]['head']}:b.txt"), len(forge.replies(2))) == ("more", 1)


def test_on_another_host_the_branch_and_only_its_own_notes_are_pushed(world):
    world.graph(node("a"))
    assert "has no remote" in world.rootrun("publish", "graph.yaml", code=2)
    world.git("clone", "-q", "--bare", ".", remote := str(world.root / "remote.git"))
    world.git("remote", "add", "origin", remote)
    assert "has not started" in world.rootrun("publish", "graph.yaml", code=2)
    world.drain()
    world.rootrun("do", "Something private", "--name", "private")
    assert "rootrun" not in world.git("ls-remote", "origin")
    assert "cannot open a pull request" in world.rootrun("publish", "graph")
    assert world.git("notes", "--ref=rootrun", "list", cwd=remote).split()[1:] == world.commits()
    world.sh(f"git merge -q --squash {BRANCH} && git commit -qm Squashed && git push -q origin main")
    world.rootrun("sync", "graph", "--watch")
    assert (world.git("rev-parse", BRANCH), world.states()) == (
        world.git("rev-parse", "main"),
        {"a": "landed"},
    )


def test_the_python_api_publishes_and_syncs(world, forge, team, monkeypatch):
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    world.graph(node("a"))
    team.drain()
    published = api.publish(api.load("graph.yaml", repository=world.repo), stack=True)
    assert [(pull.number, pull.nodes) for pull in published.pull_requests] == [(1, ["a"])]
    forge.merge(1, "rebase")
    synced = api.sync(api.take_over("graph", repository=team.colleague.repo))
    assert (synced.done, [pull.state for pull in synced.pull_requests]) == (True, ["merged"])
