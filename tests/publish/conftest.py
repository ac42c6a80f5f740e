import pytest

from cvbook.publish import PublishError
from cvbook.publish.browser import chromium, find_chromium


@pytest.fixture(scope="session")
def needs_browser():
    try:
        find_chromium()
    except PublishError as error:
        pytest.skip(str(error))


@pytest.fixture
def browser(needs_browser):
    with chromium() as running:
        yield running
