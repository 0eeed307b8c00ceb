"""The page, for docs/performance.md: `python -m benchmarks.watching`. Needs chromium on PATH."""

import argparse
import random
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from statistics import mean, median, stdev

from playwright.sync_api import Page, sync_playwright

from benchmarks.runs import ROOTRUN, Site, Task, Work, site

NODES = 500


def work(seconds: float) -> Work:
    """Each node has up to two deps among the thirty before it."""
    rng, tasks = random.Random(0), []
    for n in range(NODES):
        deps = rng.sample(range(max(0, n - 30), n), min(n, rng.randint(0, 2)))
        tasks.append(Task(f"n{n}", seconds, [f"n{dep}" for dep in deps]))
    return Work(tasks, jobs=8)


@contextmanager
def watching(here: Site) -> Iterator[Page]:
    command = [ROOTRUN, "serve", "graph.yaml", "--port=0"]
    with (
        subprocess.Popen(command, cwd=here.repo, env=here.env, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        assert server.stdout
        try:
            flags = ["--disable-gpu", "--disable-quic"]
            page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page()
            page.goto(server.stdout.readline().strip())
            page.wait_for_selector(".card")
            time.sleep(3)  # the browser's own start-up is no part of watching
            yield page
        finally:
            server.terminate()


def drained(here: Site, watched: bool) -> float:
    here.write_graph()
    with watching(here) if watched else nullcontext() as page:
        seconds = here.drain().seconds
        if page:
            page.get_by_text("Complete").wait_for()
    return seconds


def slowdown(seconds: float, pairs: int) -> None:
    times: dict[bool, list[float]] = {False: [], True: []}
    for pair in range(pairs):
        for watched in (False, True)[:: -1 if pair % 2 else 1]:
            with site(work(seconds)) as here:
                times[watched].append(drained(here, watched))
    changes = [100 * (watched / alone - 1) for alone, watched in zip(*times.values(), strict=True)]
    print(
        f"Agents of {seconds:g} s: {mean(times[False]):.1f} s alone, {mean(times[True]):.1f} s watched; "
        f"{mean(changes):+.1f}% (standard error {stdev(changes) / pairs**0.5:.1f}, {pairs} pairs)",
        flush=True,
    )


def responsiveness() -> None:
    def painted(what: str, act: Callable[[], object], selector: str, before: Callable[[], object]) -> None:
        times = []
        for _ in range(5):
            before()
            time.sleep(1)
            began = time.perf_counter()
            act()
            page.wait_for_function("selector => document.querySelector(selector)", arg=selector)
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            times.append(time.perf_counter() - began)
        print(f"{what}: {median(times):.2f} s", flush=True)

    def go(place: str) -> Callable[[], object]:
        return lambda: page.evaluate("place => { location.hash = place }", place)

    def click(name: str) -> Callable[[], object]:
        return lambda: page.locator(".choice button", has_text=name).dispatch_event("click")

    def add_node() -> None:
        # As another client would, so that the page hears of it from the stream.
        id = f"added{time.time_ns()}"
        node = {"id": id, "intent": "-", "acceptance": "-", "writes": id}
        headers = {"Authorization": f"Bearer {token}"}
        page.request.post(f"{page.url.partition('/#')[0]}/api/runs/graph/nodes", data=node, headers=headers)

    with site(work(0)) as here:
        drained(here, watched=False)
        with watching(here) as page:
            token, graph = page.evaluate("sessionStorage.token"), go("tab=graph")
            painted("Load to first paint of the graph", page.reload, ".card", graph)
            for tab, selector in (
                ("review", ".line"),
                ("timeline", ".lane"),
                ("nodes", "table"),
                ("report", ".report"),
            ):
                painted(f"Open the {tab}", go(f"tab={tab}"), selector, graph)
            painted("Open a node", go("node=n250"), ".line", graph)
            graph()
            painted("Draw all nodes", click("All"), f".card:nth-of-type({NODES})", click("nearby"))
            click("nearby")()
            mark = "document.querySelectorAll('.map a').forEach(square => square.dataset.old = 1)"
            painted("An event to its paint", add_node, ".map a:not([data-old])", lambda: page.evaluate(mark))
        here.timed(ROOTRUN, "report", "graph.yaml", "--html")
        print(f"report --html: {(here.repo / 'graph.report.html').stat().st_size / 1e6:.1f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=4, help="two or more")
    pairs = parser.parse_args().pairs
    responsiveness()
    for seconds in (1, 0):
        slowdown(seconds, pairs)


if __name__ == "__main__":
    main()
