"""The page, in real Chromium."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from rootrun.web import export
from rootrun.web.runs import OpenRun
from tests.e2e.test_council import APPROVE, WITHDRAW, dissent, seat
from tests.support.served import HOLD, Served
from tests.support.world import answer, needs, node, rules

CHROMIUM = shutil.which("chromium")
MARKUP = "</script><img src=x onerror=alert(1)><b>bold</b><!--"

pytestmark = needs(CHROMIUM, "chromium")
expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    """It fails a test in which a script throws, the content policy is broken, or the network is asked."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )
        page, wrongs = browser.new_page(), []
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: wrongs.append(error))
        page.on("console", lambda said: "Failed to load" in said.text or wrongs.append(said.text))
        page.on(
            "request", lambda r: re.match(r"http://127\.0\.0\.1:|file:|data:", r.url) or wrongs.append(r.url)
        )
        yield page
        browser.close()
    assert wrongs == []


def card(page, id):
    return page.locator(f".card[data-node='{id}']")


def press(page, label, **fields):
    """A button, and then its dialog's, by keyboard."""
    page.get_by_role("button", name=label).press("Enter")
    dialog = page.get_by_role("dialog")
    for name, text in fields.items():
        dialog.locator(f"[name={name}]").fill(text)
    dialog.get_by_role("button").last.press("Enter")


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
    press(page, "Guide", guidance="Say hello.")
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
    world.graph(node("a", writes="a.html", intent=MARKUP), *map(node, "bcd"))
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
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("dialog")).to_contain_text("The branch stays as it is")
    page.get_by_role("dialog").get_by_role("button").last.click()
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
