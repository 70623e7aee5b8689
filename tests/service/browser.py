"""A real browser that may talk to one server only."""

import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def watched_page(server):
    """A Chromium page, with the addresses that it `asked` for and the `errors` that it logged."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    def only_the_server(route):
        page.asked.append(route.request.url)
        route.continue_() if route.request.url.startswith(server.url) else route.abort()

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.asked, page.errors = [], []
        page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
        page.on("pageerror", lambda error: page.errors.append(str(error)))
        page.route("**", only_the_server)
        yield page
