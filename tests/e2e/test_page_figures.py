"""The page, the one-file report, `status` and `report` give the same times and costs."""

import json
import threading

import pytest
from playwright.sync_api import expect

from tests.support.browser import cells, needs_chromium, tab
from tests.support.loopback import Call, Fail, Say
from tests.support.scripts import READY, THREE, WIRES, WRITE, in_order, serving, step
from tests.support.served import Served
from tests.support.world import AGENTS, node, wait_for

KEYS = ("seconds", "waiting_seconds", "spend_usd", "reserved_usd")
COLUMNS = ("working", "waiting", "spent", "reserved")
LONG = "word " * 3000  # so that a reply costs some cents

pytestmark = needs_chromium


def number(text):
    """Whole seconds, or dollars to the cent."""
    minutes, colon, seconds = text.partition(":")
    return 60 * int(minutes) + int(seconds) if colon else float(text.strip("$-") or 0)


def as_shown(figures):
    return [int(figures[key]) if "seconds" in key else round(figures[key], 2) for key in KEYS]


def from_json(found):
    """By node, and for the run under "". The run's waiting time is on no screen."""
    rows = {id: as_shown(row) for id, row in found["nodes"].items()}
    return rows | {"": as_shown(found | {"waiting_seconds": 0})}


def from_page(page, url):
    """The same, once from the Nodes view with the tiles, and once from the Report view."""
    page.goto("about:blank")
    page.goto(f"{url}#tab=timeline")
    spent = page.locator(".figure:has-text('Spent')")
    expect(page.locator(".total:has-text('Spent') small")).to_have_text(spent.locator(".value").inner_text())
    readings = []
    for view in ("Nodes", "Report"):
        tab(page, view)
        rows = cells(page, "Nodes").items()
        readings.append({id: [number(row.get(name, "")) for name in COLUMNS] for id, row in rows})
    summary = dict(
        page.locator(".report-summary tr").evaluate_all("r => r.map(r => r.innerText.split('\\t'))")
    )
    totals = [number(summary.get(name, "")) for name in ("in drains", "", "spent", "reserved")]
    tile = [spent.locator(".value").inner_text(), "".join(spent.locator(".note").all_inner_texts()) or "-"]
    clock = page.locator(".figure:has-text('Running') .value + .note").inner_text()
    seconds = number(clock.split()[0]) if "in drains" in clock else totals[0]  # else it names busy nodes
    readings[0][""], readings[1][""] = [seconds, 0, *(number(text.split()[0]) for text in tile)], totals
    return readings


def assert_all_agree(world, page, served):
    """While a drain runs, a clock may have moved on between two readings, but never past a later one."""
    status = world.status()
    report = json.loads(world.rootrun("report", "graph", "--json"))
    world.rootrun("report", "graph", "--html")
    pages = [*from_page(page, (world.repo / "graph.report.html").as_uri()), *from_page(page, served.url)]
    first, last = from_json(status), from_json(world.status())
    assert status["running"] or first == last
    for reading in (from_json(report), *pages):
        assert reading.keys() == first.keys()
        for id, values in reading.items():
            assert all(low <= n <= high for low, n, high in zip(first[id], values, last[id], strict=True)), id
            assert values[2:] == first[id][2:]
    for key in ("spend_usd", "reserved_usd"):
        for parts in (report["roles"], report["nodes"], status["nodes"]):
            assert sum(part[key] for part in parts.values()) == pytest.approx(status[key], abs=1e-5)
    return status


def test_every_time_and_cost_agrees_live_after_a_kill_and_finished(world, page):
    world.graph(node("a"), node("b", "a"))
    world.hook("sleep 1.1")
    release, held = threading.Event(), threading.Event()

    def script(request):
        if "(node b)" not in request.prompts[0]:
            return Say(WRITE, READY, text=LONG) if release.is_set() or not request.replies else Fail(500)
        if step(request) == "catch-up" and not release.is_set():
            held.set()
            return release.wait(120) and Fail(500)
        return Say(Call("write", {"path": "b.txt", "content": "b\n"}), READY, text=LONG)

    with serving(world, script, "anthropic"):
        drain = world.start()
        wait_for(held.is_set)
        served = Served(world)
        live = assert_all_agree(world, page, served)
        assert live["reserved_usd"] > 0.5 > live["spend_usd"] > 0.05
        assert live["nodes"]["a"]["seconds"] > 1 and live["nodes"]["b"]["waiting_seconds"] > 1
        drain.kill()
        wait_for(lambda: not world.status()["running"])
        release.set()
        killed = assert_all_agree(world, page, served)
        assert killed["spend_usd"] == pytest.approx(live["spend_usd"] + live["reserved_usd"])
        world.drain()
    assert assert_all_agree(world, page, served)["spend_usd"] > killed["spend_usd"]


def test_each_wires_cost_and_transcripts_are_shown_and_outlast_a_follow_up(world, page):
    agents = {wire: {"model": WIRES[wire]} for wire in THREE} | {"reader": AGENTS["reader"]}
    world.config(agents=agents, roles={"specialist": "anthropic", "reviewer": "reader"})
    nodes = [node(wire, specialist=wire) for wire in THREE]
    writes = (
        Say(Call("write", {"path": f"{w}.txt", "content": "one\n"}), text=f"By {w}. {LONG}") for w in THREE
    )
    again = Say(Call("write", {"path": "gemini.txt", "content": "two\n"}), READY, text="Once more.")
    with serving(world, in_order(*(say for write in writes for say in (write, Say(READY))), again)):
        world.graph(*nodes)
        world.drain("-j1")
        world.graph(*nodes[:2], nodes[2] | {"intent": "Say two."})
        world.drain()
    served, status = Served(world), world.status()
    for wire in THREE:
        page.goto(f"{served.url}#node={wire}&part=transcript")
        expect(page.locator(".file").first).to_contain_text(f"By {wire}.")
        expect(page.locator(".file").first).to_contain_text(f"path: {wire}.txt")
        spent = status["nodes"][wire]["spend_usd"]
        assert spent > 0.01
        expect(page.locator(".usage")).to_contain_text(f"Spent${spent:.2f}")
    expect(page.locator(".file summary")).to_have_text(["specialistround 1", "specialistround 2"])
    expect(page.locator(".file").last).to_contain_text("Once more.")
