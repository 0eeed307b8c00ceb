"""The page, in real Chromium."""

import json
import os
import re
import signal

from playwright.sync_api import expect

from rootrun.web import export
from rootrun.web.runs import OpenRun
from tests.e2e.test_council import APPROVE, WITHDRAW, dissent, seat
from tests.support.browser import card, confirm, needs_chromium, press, tab
from tests.support.loopback import Fail
from tests.support.scripts import serving
from tests.support.served import HOLD, Served
from tests.support.world import answer, finds, node, rules, wait_for

MARKUP = "</script><img src=x onerror=alert(1)><b>bold</b><!--"

pytestmark = needs_chromium


def test_a_live_drain_is_followed_through_a_restart_and_an_escalation(world, page):
    world.graph(node("a"), node("b", "a"), node("c", writes="a.txt"), node("d", approve=True))
    world.on("a.implement", HOLD, "echo a > a.txt")
    world.on("c.implement.1", answer(status="blocked", message="Which greeting?"))
    world.on("c.implement", "echo hello > a.txt")
    drain, served = world.start(), Served(world)
    page.goto(served.url)
    expect(card(page, "a")).to_contain_text("active")
    expect(card(page, "b")).to_contain_text("is parked until a lands")
    expect(card(page, "c")).to_contain_text("waits for a: both write a.txt")
    assert "token" not in page.url

    page.get_by_role("link", name="Read and approve").click()
    expect(page.locator(".line.added code")).to_have_text("d")
    press(page, "Approve")
    expect(page.locator(".node-head")).to_contain_text("landed")
    page.go_back()

    served.stop()
    expect(page.get_by_role("status")).to_have_text("Reconnecting…")
    (world.stage / "go").touch()
    assert drain.wait(90) == 3
    assert Served(world).url == served.url
    expect(card(page, "b")).to_contain_text("landed")
    expect(page.locator(".need")).to_contain_text("Which greeting?")

    page.reload()
    page.get_by_role("link", name="Read and answer").click()
    press(page, "Guide", guidance="Say hello.")
    expect(page.locator(".node-head")).to_contain_text("pending")
    page.go_back()
    expect(card(page, "c")).to_contain_text("pending")
    press(page, "Add node", id="e", intent="Add e.", acceptance="It exists.", writes="../e.txt")
    expect(page.get_by_role("dialog")).to_contain_text("outside the repository")
    page.get_by_label("Writes").fill("e.txt")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(card(page, "e")).to_contain_text("pending")
    press(page, "Start drain")
    expect(card(page, "c")).to_contain_text("landed")
    expect(page.get_by_role("status")).to_have_text("Complete")
    assert (world.file("a.txt"), world.request("c.implement")["guidance"]) == ("hello", "Say hello.")
    page.get_by_role("link", name="Timeline").click()
    expect(page.locator(".track .landing")).to_have_count(5)
    expect(page.locator(".lane:has(a:text-is('b')) .span-waiting").first).to_be_visible()


def test_markup_stays_text_on_the_page_and_in_the_report(world, page, monkeypatch):
    seat(world)
    world.graph(node("a", writes="a.html", intent=MARKUP), *(node(id, "a") for id in "bcd"))
    world.on("ann.judge", dissent(MARKUP))
    world.on("ann.rejudge", WITHDRAW)
    world.on("planner.rebut", answer(rebuttal="It is text."))
    for judge in ("bo", "cy"):
        world.on(f"{judge}.judge", APPROVE)
    world.on("a.implement", f"echo 'BAD {MARKUP}' > a.html")
    finding = {"severity": "high", "path": "a.html", "line": 1, "claim": MARKUP, "evidence": "There."}
    world.on("a.review", answer(findings=[finding]))
    world.on("a.rule", rules(F1=False))
    world.on("a.fix", f"printf 'first\\nsecond\\n%s\\n' '{MARKUP}' > a.html")
    world.drain()
    served = Served(world)
    assert world.rootrun("report", "graph.yaml", "--html") == "Wrote graph.report.html\n"
    report = world.repo / "graph.report.html"
    assert served.token not in report.read_text()

    page.set_viewport_size({"width": 360, "height": 700})
    for url in (served.url, report.as_uri()):
        page.goto(url)
        for place, selector, text in (
            ("Council", ".sitting", MARKUP),
            ("Report", ".report", "1 raised, 0 upheld"),
            ("Timeline", ".legend", "hook failed"),
            ("Review", ".line[data-line='3'] code", MARKUP),
            ("Nodes", "table", MARKUP),
            ("a", ".line[data-line='1'] + .finding", MARKUP),
            ("Hook", ".stack", f"BAD {MARKUP}"),
            ("History", ".story", "dismissed F1"),
            ("Diff", ".line[data-line='3'] code", MARKUP),
        ):
            page.get_by_role("link", name=re.compile(rf"^{place} ?\d*$")).press("Enter")
            expect(page.locator(selector)).to_contain_text(text)
            expect(page.locator("img, b:text-is('bold')")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.get_by_role("button", name="Add")).to_have_count(0)
    expect(page.get_by_role("status")).to_contain_text("Report of")
    assert page.get_by_role("status").locator("span").bounding_box()["width"] > 100
    page.goto(f"{report.as_uri()}#node=nope")
    expect(page.get_by_role("alert")).to_contain_text("has no node 'nope'")
    page.go_back()
    missing = world.rootrun("report", "graph.yaml", "--html", "-o", "no/such.html", code=2)
    assert "Cannot write no/such.html" in missing and "Hint: Create the folder no" in missing

    monkeypatch.setattr(export, "ROOM_BYTES", 100)
    report.write_text(export.export(OpenRun(world.repo, world.repo / "graph.yaml", None)))
    page.reload()
    expect(page.locator("main")).to_contain_text("did not fit in the report")


def test_what_a_person_has_undone_or_asked_for_can_be_settled(world, page):
    world.graph(*map(node, ("reverted", "dropped", "revised", "left")))
    world.drain("-j1")
    world.rootrun("do", "Tidy")
    commit = world.status()["nodes"]["reverted"]["commit"]
    world.sh(f"git switch -q rootrun/graph && git revert --no-edit {commit} && git switch -q main")
    world.graph(*map(node, ("reverted", "dropped", "revised")))
    world.rootrun("revise", "graph", "revised", "Be brief.")
    page.goto(Served(world, "graph").url)
    for id, text in (("left", "no longer in the graph's file"), ("revised", "Be brief."), ("reverted", "by")):
        card(page, id).click()
        expect(page.locator(".node")).to_contain_text(text)
        page.go_back()
    card(page, "reverted").click()
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("dialog")).to_contain_text("The branch stays as it is")
    page.get_by_role("dialog").get_by_role("button").last.click()
    expect(page.locator(".node-head")).to_contain_text("landed")
    page.go_back()
    expect(card(page, "reverted")).to_contain_text("landed")
    world.drain()
    expect(page.get_by_role("status")).to_have_text("Complete")

    world.rootrun("drop", "graph", "dropped")
    expect(page.get_by_role("status")).to_have_text("Not running")
    press(page, "Start drain")
    expect(card(page, "dropped")).to_contain_text("skipped")
    expect(page.get_by_role("status")).to_have_text("Complete")
    for place, selector, text in (("Timeline", ".legend", "hook"), ("Report", ".report", "dropped")):
        page.get_by_role("link", name=place).click()
        expect(page.locator(selector)).to_contain_text(text)
    page.get_by_role("link", name="Graph").click()
    card(page, "dropped").click()
    expect(page.locator(".line.added code")).to_have_text("dropped")
    press(page, "Retry")
    expect(page.locator(".node-head")).to_contain_text("pending")
    page.get_by_label("Run").select_option("tidy")
    expect(card(page, "tidy")).to_contain_text("landed")


def test_a_large_graph_is_a_map_and_a_neighbourhood(world, page):
    world.graph(*(node(f"n{n}", f"n{n // 2}" * bool(n)) for n in range(500)))
    page.goto(Served(world, "graph.yaml").url)
    expect(page.locator(".map a")).to_have_count(500)
    expect(page.locator(".card")).to_have_count(24)
    page.locator(".map a").last.click()
    expect(card(page, "n499")).to_be_in_viewport()
    page.get_by_role("button", name="All 500").click()
    expect(page.locator(".card")).to_have_count(500)


def test_links_lead_somewhere_and_back_returns(world, page):
    ids = [f"migrate-the-billing-tables-of-the-old-schema-{name}" for name in ("users", "orders")]
    parent = {"id": "billing", "intent": "Move billing.", "nodes": [node(id) for id in ids]}
    world.graph(parent, node("..", writes="...txt"), *(node(f"n{n}") for n in range(25)))
    world.drain("--only", "billing", "--only", "..")
    world.rootrun("do", "Tidy")
    served = Served(world, "graph")
    page.goto(served.url)
    expect(card(page, "billing")).to_contain_text("landed")
    expect(card(page, ids[1]).get_by_text("a-orders", exact=True)).to_be_in_viewport(ratio=1)
    with page.context.expect_page() as opened:
        card(page, "..").click(modifiers=["ControlOrMeta"])
    expect(opened.value.locator(".line.added code")).to_have_text("..")
    assert page.context.cookies() == [] and served.token not in str(page.context.storage_state())
    stranger = page.context.browser.new_page()
    stranger.goto(opened.value.url)
    opened.value.close()

    page.get_by_role("button", name="Switch between").click()
    page.reload()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    tab(page, "Timeline")
    expect(page.locator(".lane:has(a:text-is('billing')) .span-parent")).to_be_visible()
    tab(page, "Nodes")
    expect(page.locator("tr.parent")).to_contain_text("holds 2 nodes")
    page.get_by_label("Find a node").fill("Add n")
    page.get_by_role("link", name="n24").click()
    expect(page.locator(".node-head")).to_contain_text("n24")
    page.go_back()
    expect(page.get_by_role("link", name="n24")).to_be_in_viewport()
    expect(page.get_by_role("link", name="n24")).to_be_focused()
    expect(page.locator("tbody tr")).to_have_count(25)
    page.get_by_label("Run").select_option("tidy")
    expect(card(page, "tidy")).to_be_visible()
    page.go_back()
    page.set_viewport_size({"width": 360, "height": 700})
    page.get_by_label("Find a node").fill("migrate")
    expect(page.locator("tbody .badge").last).to_be_in_viewport(ratio=1)
    tab(page, "Report")
    page.locator(".report-nodes").get_by_role("link", name=ids[0]).click()
    page.locator(".facts").get_by_role("link", name="billing").click()
    page.get_by_role("button", name="Drop").click()
    expect(page.get_by_role("dialog")).to_contain_text(", ".join(ids))

    page.goto(f"{served.origin}/#run=graph&node=n99")
    expect(page.get_by_role("alert").last).to_contain_text("The graph has no node 'n99'")
    page.goto(f"{served.origin}/#run=grahp")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'graph'?")
    page.get_by_role("link", name="Open graph").click()
    expect(card(page, "billing")).to_be_visible()
    expect(stranger.get_by_role("alert")).to_contain_text("needs its token")


def test_what_happened_to_a_node_can_be_found_and_read(world, page):
    world.graph(*map(node, ("red", "argued", "fixed", "plain")))
    world.hook(
        "git grep -q BAD || exit 0\nseq 200\n"
        "printf '\\033[1;31merror:\\033[0m \\033[8mBAD\\033[0m \\033]0;title\\007\\n'\nseq 200\nexit 1"
    )
    world.on("red.implement", "echo BAD > red.txt")
    world.on("red.fix", "echo good > red.txt")
    for id, action in (("argued", "rebutted"), ("fixed", "fixed")):
        world.on(f"{id}.review", finds("It calls `eval` on input.", "The name is vague."))
        world.on(f"{id}.rule.1", rules(F1=True, F2=True))
        replies = [{"finding": "F1", "action": action}, {"finding": "F2", "action": "rebutted"}]
        world.on(f"{id}.reconcile", f"echo more >> {id}.txt", answer(status="ready", replies=replies))
    world.on("argued.recheck", finds("It still calls `eval` on input."))
    world.on("argued.rule.2", rules(F3=True))
    world.drain(code=3)
    assert "Outcome: its rebuttal failed: stands as F3" in world.rootrun("show", "graph", "argued")
    page.goto(Served(world).url)
    expect(page.locator(".need code")).to_have_text("eval")
    tab(page, "Nodes")
    page.get_by_label("What happened").select_option("red")
    page.locator("tbody").get_by_role("link").click()
    expect(page.locator(".failure .ansi-bold.ansi-red")).to_be_in_viewport()
    expect(page.locator(".failure")).to_have_text("error: BAD \\x1b]0;title\\x07")
    page.go_back()
    page.get_by_label("What happened").select_option("upheld")
    outcomes = page.locator(".finding header > :last-child")
    page.locator("tbody").get_by_role("link", name="fixed").click()
    expect(outcomes).to_have_text(["fixed", "its rebuttal was accepted"])
    page.go_back()
    page.locator("tbody").get_by_role("link", name="argued").click()
    expect(outcomes).to_have_text(
        ["its rebuttal failed: stands as F3", "its rebuttal was accepted", "upheld"]
    )
    expect(page.locator(".finding").last).to_contain_text("repeats F1")
    page.get_by_role("link", name="Read and accept").click()
    press(page, "Accept")
    expect(page.locator(".node-head")).to_contain_text("pending")
    world.drain()
    expect(outcomes.last).to_have_text("accepted by a person, unfixed")


def test_a_stopped_run_shows_the_terminals_remedy(world, page):
    def shows(said, button):
        stopped = world.status()["stopped"]
        assert stopped["hint"] in said and stopped["hint"] in world.rootrun("status", "graph")
        assert stopped == json.loads(world.rootrun("report", "graph.yaml", "--json"))["stopped"]
        expect(page.get_by_role("alert")).to_contain_text(stopped["hint"].replace("`", ""))
        expect(page.get_by_role("alert").get_by_text(button, exact=True)).to_be_visible()

    world.graph(*map(node, "abcd"))
    page.goto(Served(world, "graph.yaml").url)
    with serving(world, lambda _: Fail(401), "responses"):
        shows(world.drain(code=2), "Continue")
        shows(world.drain("--budget", "0.01", "-j1", code=4), "Raise the budget")
    world.config(limits={"jobs": 3, "budget_usd": 7}, setup="echo No such package; false")
    page.reload()
    page.get_by_role("button", name="Raise the budget").click()
    assert [page.get_by_label(name).input_value() for name in ("Jobs", "Budget")] == ["3", "7"]
    with page.expect_request("**/drain") as started:
        confirm(page, budget_usd="9")
    assert started.value.post_data_json == {"budget_usd": 9, "wait": False}
    expect(page.locator(".need")).to_contain_text(["setup still fails"] * 4)
    wait_for(lambda: not world.status()["running"])

    seat(world)
    world.resolve("a", "--retry")
    world.on("planner.rebut", answer(rebuttal="No."))
    for judge in ("ann", "bo", "cy"):
        world.on(f"{judge}.judge", dissent(f"Objection of {judge}."))
        world.on(f"{judge}.rejudge", dissent())
    shows(world.drain(code=3), "Read the verdicts")
    tab(page, "Report")
    expect(page.locator(".report-council tbody tr")).to_have_count(3)


def test_the_page_outlasts_a_broken_config_and_its_own_stop_button(world, page):
    world.graph(node("a"), node("b"))
    world.on("a.implement", HOLD)
    served = Served(world, "graph.yaml", "--serve", verb="drain")
    page.goto(served.url)
    expect(card(page, "b")).to_contain_text("landed")
    world.config(limts={})
    expect(page.get_by_role("alert")).to_contain_text("limts")
    expect(page.locator(".figures, .card")).to_have_count(0)
    press(page, "Stop")
    expect(page.get_by_role("status")).to_have_text("Cannot be read")
    wait_for(lambda: "The page stays up" in served.output.read_text())
    world.config()
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("The last drain was stopped.")
    os.kill(served.process.pid, signal.SIGINT)
    assert served.process.wait(30) == 130


def test_a_node_links_to_its_pull_request_and_a_comment_stays_text(world, forge, team, page):
    team.start("a")
    forge.review(1, "writer", lines=[("a.txt", 1, MARKUP)])
    world.on("a.revise", "echo more > a.txt")
    team.sync()
    url, served = world.status()["nodes"]["a"]["pull_request"]["url"], Served(world)
    for place in ("tab=nodes", "tab=report", "tab=review", "node=a&part=revision"):
        page.goto(f"{served.url}#{place}")
        page.reload()
        expect(page.locator(f"a[href='{url}']")).to_be_visible()
    expect(page.locator(".asked")).to_contain_text(MARKUP)
    expect(page.locator("img, b:text-is('bold')")).to_have_count(0)
