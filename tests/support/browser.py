"""Real Chromium, for tests of the page."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.world import needs

CHROMIUM = shutil.which("chromium")

needs_chromium = needs(CHROMIUM, "chromium")
expect.set_options(timeout=60_000)


@contextmanager
def open_page():
    """It fails a test in which a script throws, the content policy is broken, or the network is asked."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"]
        )
        context, wrongs = browser.new_context(), []
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: wrongs.append(error.error))
        context.on("console", lambda said: "Failed to load" in said.text or wrongs.append(said.text))
        context.on(
            "request", lambda r: re.match(r"http://127\.0\.0\.1:|file:|data:", r.url) or wrongs.append(r.url)
        )
        yield context.new_page()
        browser.close()
    assert wrongs == []


def card(page, id):
    return page.locator(f".card[data-node='{id}']")


def tab(page, name):
    page.locator(".tabs").get_by_role("link", name=re.compile(rf"^{name} ?\d*$")).press("Enter")
    expect(page.locator(".tabs [aria-current]", has_text=name)).to_be_visible()


def cells(page, table):
    """Each row of a table under its first cell, as a mapping from the headings."""
    rows = page.get_by_role("region", name=table, exact=True).locator("tr")
    expect(rows.first).to_be_visible()
    headings, *body = rows.evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )
    return {row[0]: dict(zip(headings, row, strict=True)) for row in body}


def confirm(page, **fields):
    dialog = page.get_by_role("dialog")
    for name, text in fields.items():
        dialog.locator(f"[name={name}]").fill(text)
    dialog.get_by_role("button").last.press("Enter")


def press(page, label, **fields):
    """A button, and then its dialog's, by keyboard."""
    page.get_by_role("button", name=label).press("Enter")
    confirm(page, **fields)
