import pytest

from browsing import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails the test if a script raises, or if anything is fetched from elsewhere."""
    opened, faults = browser.new_page(viewport={"width": 1100, "height": 700}), []
    opened.on("pageerror", lambda error: faults.append(error))
    opened.on("request", lambda sent: sent.url.startswith(("http://127.0.0.1:", "data:")) or faults.append(sent.url))
    yield opened
    opened.close()
    assert not faults
