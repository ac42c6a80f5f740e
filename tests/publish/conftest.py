import pytest

from cvbook.publish import PublishError, site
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


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site") / "mon livre é"
    site.build(folder)
    return folder
