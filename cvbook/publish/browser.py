"""Find an installed browser, and open pages in it."""

import logging
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

from cvbook.publish import PublishError
from cvbook.publish.site import server

CANDIDATES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "microsoft-edge",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"C:\Program Files\Google\Chrome\Application\chrome.exe",
    r"C:\Program Files (x86)\Microsoft\Edge\Application\msedge.exe",
)


def find_chromium() -> str:
    """Return the browser that ``CVBOOK_CHROMIUM`` names, or else the first one installed."""
    chosen = os.environ.get("CVBOOK_CHROMIUM")
    for name in [chosen] if chosen else CANDIDATES:
        if path := shutil.which(name):
            return path
    raise PublishError("no Chromium or Chrome was found; install one, or set CVBOOK_CHROMIUM to it")


def first_line(error: Exception) -> str:
    """Return what went wrong, without the log that Playwright appends."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


@contextmanager
def chromium() -> Iterator[Browser]:
    """Run a headless browser."""
    path = find_chromium()
    with ExitStack() as running:
        try:
            playwright = running.enter_context(sync_playwright())
            browser = running.enter_context(playwright.chromium.launch(executable_path=path))
        except Exception as error:  # Playwright's own driver fails with errors of any type
            # The abandoned driver would repeat the error, with a traceback, as Python exits.
            logging.getLogger("asyncio").addFilter(lambda log: "never retrieved" not in log.msg)
            raise PublishError(
                f"the browser {path} did not start ({first_line(error)}); "
                "set CVBOOK_CHROMIUM to a Chromium or Chrome that does"
            ) from error
        yield browser


@contextmanager
def serving(site: Path) -> Iterator[str]:
    """Serve a site in the background, and yield its address."""
    with server(site) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{httpd.server_port}/"
        finally:
            httpd.shutdown()


def visit(page: Page, address: str) -> None:
    """Open a page, and wait until its mathematics is set."""
    page.goto(address)
    page.evaluate(
        "async () => { await window.MathJax?.startup?.promise; await document.fonts.ready }"
    )
