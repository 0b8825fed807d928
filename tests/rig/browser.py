"""Chromium, on the web page."""

import os
import re
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.conftest import need

expect.set_options(timeout=40_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need("chromium"))
        yield browser
        browser.close()


@contextmanager
def visiting(browser, service, **options):
    """A tab. No script may fail in it, nothing may be loaded from elsewhere, and no cookie set."""
    context, faults = browser.new_context(**{"viewport": {"width": 1280, "height": 900}} | options), []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on(
        "console",
        lambda line: re.search("Content.Security|TypeError", line.text) and faults.append(line.text),
    )
    own = (service.url, "data:", "blob:")
    context.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    context.on("dialog", lambda dialog: dialog.accept())
    yield context.new_page()
    assert not faults and not context.cookies()
    context.close()


def sign_in(page, service, token, place=""):
    page.goto(f"{service.url}/#/{place}")
    page.locator("input[type=password]").fill(token)
    page.keyboard.press("Enter")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def looks_sound(page, name):
    """With SCREENSHOTS set to a folder, it also leaves a picture there."""
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{name} is too wide"
    prose = page.evaluate("[...document.querySelectorAll('main p')].map((p) => p.innerText).join(' ')")
    assert not re.search(r"`|Errno None|undefined|NaN|\{\w+\}", prose), prose
    assert page.title() != "Cardhour"
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)
