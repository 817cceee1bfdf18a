"""The system's Chromium, driven by Playwright."""

import contextlib

import pytest

from tests.support.programs import program

PATIENCE_MS = 60_000


@contextlib.contextmanager
def running_chromium():
    from playwright.sync_api import expect, sync_playwright

    executable = program("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=executable, args=["--disable-gpu", "--disable-quic"]
        )
        with contextlib.closing(chromium):
            yield chromium


# Playwright occupies the thread's event loop, so it must not outlive the module that uses it.
@pytest.fixture(scope="module")
def browser():
    with running_chromium() as chromium:
        yield chromium


@pytest.fixture
def new_page(browser):
    """Opens pages that share no cookies. An uncaught script error in one fails the test."""
    errors = []
    with contextlib.ExitStack() as stack:

        def open_page(**options):
            context = stack.enter_context(browser.new_context(**options))
            context.set_default_timeout(PATIENCE_MS)
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error))
            return page

        yield open_page
    assert not errors


@pytest.fixture
def page(new_page):
    return new_page()
