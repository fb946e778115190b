import pytest
from playwright.sync_api import sync_playwright

from tests.support.lab import Server, Tab, launch_browser


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("lab"))
    yield server
    server.close()


# Playwright keeps an event loop running on the main thread, so it must not outlast these tests.
@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch_browser(playwright)


@pytest.fixture(scope="package")
def spare(browser):
    """Holds a page from one test to the next: loading JupyterLab takes longer than most tests."""
    return {}


@pytest.fixture
def new_tab(browser, server, spare, request):
    tabs = []

    def new_tab(**options):
        tabs.append(Tab(browser, server, page=spare.pop("page", None), **options))
        return tabs[-1]

    yield new_tab
    for tab in tabs:
        tab.shoot(f"last-{request.node.name}")
    for tab in tabs:
        if spare.get("page"):
            tab.page.close()
        else:
            spare["page"] = tab.vacate()
    server.end_kernels()
    assert "rate exceeded" not in server.log.read_text()
