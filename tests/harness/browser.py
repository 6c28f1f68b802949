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
        page.on("pageerror", complaints.append)
        page.on("console", note)
        yield page
    assert not complaints
