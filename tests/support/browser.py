"""Headless Chromium, driven by Playwright."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require_program
from tests.support.servers import PATIENCE_S

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    program = require_program("chromium", "apt-get install chromium")
    expect.set_options(timeout=PATIENCE_S * 1000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


def button(page, name):
    return page.get_by_role("button", name=name)


def press(page, key):
    """Press a key in the console's review, once the event has been on the screen for long enough to be judged."""
    expect(page.locator(".verdicts button:disabled")).to_have_count(0)
    page.keyboard.press(key)


@contextmanager
def watched_page(browser, **options):
    """A page in a profile of its own. A script's error, or a request that leaves this machine, fails the test."""
    options = {"viewport": {"width": 1440, "height": 860}, "locale": "en-GB"} | options
    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        page, problems, requests = context.new_page(), [], []
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        assert not problems
        assert all(url.startswith("http://127.0.0.1:") for url in requests)
