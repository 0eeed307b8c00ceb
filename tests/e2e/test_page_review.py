"""Reviewing and answering on the page: what is read there is what lands."""

import time

from playwright.sync_api import expect

from tests.support.browser import card, confirm, needs_chromium, press, tab
from tests.support.served import HOLD, Served
from tests.support.world import BRANCH, answer, finds, node, rules, wait_for

pytestmark = needs_chromium


def changed_lines(page):
    return page.locator(".line:is(.added, .removed) code")


def test_comments_on_two_commits_replace_them_and_only_the_changes_are_read(world, page):
    world.graph(node("a", writes="a.py"), node("b", "a", writes="b.py"), node("c", "b"))
    for id in "ab":
        world.on(f"{id}.implement", f"printf 'def {id}():\\n    return 1\\n' > {id}.py")
        world.on(f"{id}.revise", f"sed -i s/1/2/ {id}.py")
    world.drain()
    before = world.commits()
    page.goto(Served(world).url)
    tab(page, "Review")
    expect(page.locator(".token-keyword")).to_have_text(["def", "return"])

    keys = page.keyboard
    for key in "jjc":
        keys.press(key)
    keys.type("Return <b>two</b>, and mind `n`.")
    keys.press("Escape")
    page.reload()
    expect(page.locator(".line[data-line='2'] + .comment")).to_contain_text("Return <b>two</b>, and mind n.")
    keys.press("s")
    keys.type("Keep it short.")
    keys.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    keys.press("s")
    expect(page.get_by_label("Anything else")).to_have_value("Keep it short.")
    keys.press("Control+Enter")
    expect(page.locator(".comment, dialog")).to_have_count(0)
    keys.press("n")
    expect(page.locator(".file summary")).to_contain_text("b.py")
    page.locator(".line[data-line='2'] .sign").click()
    keys.type("Two here as well.")
    press(page, "Send 1 comment")
    expect(page.locator(".comment, dialog")).to_have_count(0)
    keys.press("n")
    expect(page.locator(".file summary")).to_contain_text("c.txt")
    keys.press("m")
    expect(page.locator(".progress")).to_have_text("3 of 3 read")

    press(page, "Continue")
    expect(page.get_by_role("status")).to_have_text("Complete")
    asked = "Keep it short.\n\nOn a.py, line 2:\n```\n    return 1\n```\nReturn <b>two</b>, and mind `n`."
    assert world.request("a.revise")["guidance"] == asked
    after = world.commits()
    assert world.landed() == ["a", "b", "c"] and not set(before) & set(after)
    assert [world.file(f"{id}.py") for id in "ab"] == [f"def {id}():\n    return 2" for id in "ab"]
    expect(page.locator(".commits .mono")).to_have_text([commit[:7] for commit in after])
    expect(page.locator(".progress")).to_have_text("1 of 3 read")  # c was only replayed
    page.locator(".commits a").first.click()
    for id in "ab":
        expect(page.locator(".file summary")).to_contain_text(f"{id}.py")
        expect(changed_lines(page)).to_have_text(["    return 1", "    return 2"])
        keys.press("m")
    expect(page.locator(".progress")).to_have_text("3 of 3 read")
    page.locator(".commits a").nth(1).click()
    expect(changed_lines(page)).to_have_text(["def b():", "    return 2"])
    tab(page, "What the revision changed")
    expect(page.locator(".asked")).to_contain_text("Two here as well.")
    expect(changed_lines(page)).to_have_text(["    return 1", "    return 2"])

    keys.press("d")
    expect(page.get_by_role("dialog")).to_contain_text("b is left out of the run, and so is c.")
    confirm(page)
    press(page, "Start drain")
    expect(page.locator(".commits li")).to_have_count(1)
    expect(page.get_by_role("status")).to_have_text("Complete")
    assert world.commits() == after[:1]


def test_a_running_node_is_spoken_to(world, page):
    world.graph(node("a"))
    world.on("a.implement", HOLD, "echo a > a.txt")
    drain = world.start()
    wait_for(lambda: world.steps("a"))
    page.goto(Served(world).url)
    card(page, "a").click()
    press(page, "Ask for a change", text="  ")
    expect(page.get_by_role("dialog")).to_contain_text("Say what should change.")
    confirm(page, text="Be brief.")
    expect(page.locator(".facts")).to_contain_text("Be brief.")
    (world.stage / "go").touch()
    assert drain.wait(90) == 0 and world.request("a.revise")["guidance"] == "Be brief."


def test_each_answer_is_refused_if_its_node_has_changed_since_it_was_read(world, page):
    ids = ("Approve", "Accept", "Skip", "Guide", "Retry")
    world.graph(node("Approve", approve=True), *map(node, ids[1:]), node("later", "Skip"))
    for id in ids:
        world.on(f"{id}.implement.1", f"echo first > {id}.txt")
        world.on(f"{id}.implement.2", f"echo second > {id}.txt")
    for id in ids[2:]:
        world.on(f"{id}.implement.1", answer(status="blocked", message="Which one?"))
        world.on(f"{id}.implement.2", answer(status="blocked", message="Which version?"))
    world.on("Accept.review", finds("It is slow."))
    world.on("Accept.recheck.1", finds("It is still slow."))
    world.on("Accept.recheck.2", finds("It loses data."))
    for n in (1, 2, 3):
        world.on(f"Accept.rule.{n}", rules(**{f"F{n}": True}))
        replies = [{"finding": f"F{n}", "action": "rebutted"}]
        world.on(f"Accept.reconcile.{n}", answer(status="ready", replies=replies))
    world.drain(code=3)
    served, tabs = Served(world), {id: page.context.new_page() for id in ids}
    for id, opened in tabs.items():
        opened.goto(f"{served.url}#run=graph&node={id}")
        expect(opened.locator(".need")).to_be_visible()
        if id != "Approve":  # its dialog opens only after the change
            opened.get_by_role("button", name=id).click()
    expect(tabs["Skip"].get_by_role("dialog")).to_contain_text("and so is later")
    tabs["Guide"].get_by_label("Guidance").fill("The first.")

    for id in ids:
        world.resolve(id, "--guide", "Try again.")
    world.drain(code=3)
    expect(tabs["Approve"].locator(".split .line.added code")).to_have_text("second")
    tabs["Approve"].get_by_role("button", name="Approve").click()
    for id, opened in tabs.items():
        confirm(opened)
        expect(opened.locator(".changed")).to_contain_text("your answer was not recorded")
        news = {"Approve": "second", "Accept": "It loses data."}.get(id, "Which version?")
        expect(opened.locator(".changed")).to_contain_text(news)
    world.drain(code=3)
    assert world.commits() == [] and all(world.states()[id] == "escalated" for id in ids)

    for id in ("Approve", "Guide"):
        tabs[id].get_by_role("button", name="I have read the changes").click()
        press(tabs[id], id)
        expect(tabs[id].locator(".node-head")).to_contain_text("pending")
    world.drain(code=3)
    assert (
        world.file("Approve.txt") == "second" and "The first." in world.request("Guide.implement")["guidance"]
    )


def test_the_diff_is_what_would_land_with_a_persons_edits(world, page):
    world.commit({".gitattributes": "*.lock -diff\n", "x.lock": "one\n", "run": "go\n", "ends": "one\ntwo\n"})
    world.graph(node("a", approve=True))
    world.drain(code=3)
    tree = world.worktree("a")
    page.goto(f"{Served(world).url}#node=a")
    page.get_by_role("button", name="Approve").click()
    (tree / "a.txt").write_text("edited\n")
    confirm(page)
    expect(page.locator(".changed .line.added code")).to_have_text("edited")
    expect(page.locator(".need")).to_contain_text("Accept it to send the edits to the hook")
    expect(page.get_by_role("button", name="Approve")).to_have_count(0)
    assert "Accept it" in world.status()["nodes"]["a"]["reason"]
    objects = world.git("count-objects")
    time.sleep(1)  # a commit's time is in seconds
    assert "rootrun approve" not in world.rootrun("status", "graph")
    assert world.git("count-objects") == objects

    page.get_by_role("button", name="I have read the changes").click()
    page.get_by_role("button", name="Accept").click()
    edits = "echo stray > stray; echo two > x.lock; chmod +x run; sed -i 's/$/\\r/' ends; touch ignored.tmp"
    assert world.succeeds(f"{edits}; git init -q nested; echo inside > nested/file", tree)
    confirm(page)
    expect(page.locator(".changed")).to_contain_text("your answer was not recorded")
    page.reload()
    files = page.locator(".file")
    expect(files).to_have_count(6)
    shown = files.locator("summary strong").all_text_contents()
    expect(files.filter(has_text="x.lock").locator(".line code")).to_have_text(["one", "two"])
    expect(files.filter(has_text="run")).to_contain_text("mode changed from file to executable file")
    expect(files.filter(has_text="only line ends changed, to CRLF").locator(".token-end")).to_have_count(2)
    assert "+stray" in world.rootrun("show", "graph", "a")
    assert world.git("status", "--short", "stray", cwd=tree) == "?? stray" and (tree / "nested/.git").exists()
    press(page, "Accept")
    expect(page.locator(".node-head")).to_contain_text("pending")
    world.drain(code=3)
    press(page, "Approve")
    expect(page.locator(".node-head")).to_contain_text("pending")
    world.drain()
    assert world.touched() == shown and world.git("show", f"{BRANCH}:nested/file") == "inside"


def test_an_amendment_answers_its_node_and_a_useless_drain_is_explained(world, page):
    world.graph(node("a"))
    world.on("a.implement.1", answer(status="blocked", message="No table.", plan_is_wrong=True))
    amended = {"id": "a", "intent": "Add a table.", "acceptance": ["It exists."], "writes": ["a.txt"]}
    world.on("a.amend", answer(reason="A table is missing.", nodes=[amended]))
    world.drain(code=3)
    page.goto(Served(world).url)
    page.get_by_role("button", name="Start drain").click()
    expect(page.get_by_role("dialog")).to_contain_text("can do nothing until you have answered a")
    confirm(page)
    page.get_by_role("link", name="Read and amend").click()
    press(page, "Guide", guidance=" ")
    expect(page.get_by_role("dialog")).to_contain_text("Write what the specialist should do.")
    page.keyboard.press("Escape")
    press(page, "Amend")
    expect(page.locator(".node-head")).to_contain_text("pending")
    page.reload()
    expect(page.locator(".node")).to_contain_text("its text has changed")
    assert world.states() == {"a": "pending"}
    press(page, "Continue")
    expect(page.get_by_role("status")).to_have_text("Complete")


def test_a_request_names_what_it_brings_back_and_the_commit_that_it_is_about(world, page):
    world.graph(node("a"), node("b", "a"))
    world.on("a.revise.1", "echo other > a.txt")
    world.on("a.revise.2", "echo a >> a.txt")
    world.drain()
    page.goto(f"{Served(world).url}#tab=review")
    page.locator(".line .sign").click()
    page.keyboard.type("On the first version.")
    page.get_by_role("button", name="Drop").click()
    world.revise("a", "Say something else.")
    world.drain()
    confirm(page)
    expect(page.get_by_role("alert")).to_contain_text("your answer was not recorded")
    assert world.status()["to_drop"] == []
    page.keyboard.press("m")
    expect(page.locator(".file summary")).to_contain_text("b.txt")

    world.revise("a", "Say a too.", "--follow-up")
    world.commit({"unrelated": ""})
    world.drain()
    world.drain("--onto", "main")
    page.locator(".commits a", has_text=world.commits()[2][:7]).click()
    expect(changed_lines(page)).to_have_text("a")  # as in the line that was commented on
    expect(page.locator(".comment")).to_contain_text("which is not in this diff")
    expect(page.locator(".commits a").first).to_have_class("read")

    world.drop("a")
    page.goto(page.url.partition("&")[0] + "&node=b")
    page.get_by_role("button", name="Ask for a change").click()
    expect(page.get_by_role("dialog")).to_contain_text("This also brings back a")


def test_changes_are_shown_without_conflict_markers_that_neither_version_had(world):
    world.graph(node("a", writes="README"), node("b", "a", writes="README"))
    world.on("a.implement", "echo a > README")
    world.on("b.implement", "echo ab > README")
    world.on("a.revise", "echo A > README")
    world.on("b.catch-up", "echo Ab > README")
    world.drain()
    before = world.commits()[1]
    world.revise("a", "Louder.")
    world.drain()
    [file] = Served(world).get(f"/changes?since={before}&until={world.commits()[1]}")["files"]
    assert [(line[0], line[3][0][1]) for line in file["hunks"][0]["lines"]] == [("-", "ab"), ("+", "Ab")]
