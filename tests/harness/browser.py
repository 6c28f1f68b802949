"""Fixtures for a real browser, shared by a module. A conftest that needs them imports them."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import require

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PHONE = {"width": 390, "height": 700}
MARKUP = '<img src=x onerror="document.title=1"> & </textarea><b>co</b> {{ 7*7 }}'


def hurry(page):
    """Shorten the pages' timers, so that a test does not wait seconds for each refresh."""
    page.add_init_script(
        "{ const later = setTimeout; setTimeout = (run, ms) => later(run, Math.min(ms, 300)); }"
    )


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


@pytest.fixture(scope="module")
def browser():
    chromium = require("chromium")
    expect.set_options(timeout=45_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """A page that fails its test if a script throws or the security policy is broken."""
    complaints = []

    def note(message):
        if "Content Security Policy" in message.text:
            complaints.append(message.text)

    with browser.new_context() as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", complaints.append)
        page.on("console", note)
        yield page
    assert not complaints
