import threading

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from ctxrank.experiments.plan import running_experiment
from ctxrank.records import hash_session

SECTIONS = ["/", "/sessions", "/principles", "/models", "/experiments"]
DETAILS = [f"/sessions/{hash_session('u0')}", "/searches/u0/2", "/searches/u0-3", "/models/trees"]


@pytest.fixture
def page(app, browser, filled):
    """A phone-sized page that fails the test on any outside request or console error."""
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, faults = f"http://127.0.0.1:{server.port}", []
    with browser.new_context(base_url=url, viewport={"width": 360, "height": 700}) as context:
        context.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        context.on("console", lambda message: faults.append(message.text))
        yield context.new_page()
    server.shutdown()
    assert faults == []


def press(page, name):
    """Reach a button with Tab alone, and press it."""
    button = page.get_by_role("button", name=name)
    for _ in range(30):
        page.keyboard.press("Tab")
        if button.evaluate("(element) => element === document.activeElement"):
            with page.expect_navigation():
                return page.keyboard.press("Enter")
    pytest.fail(f"Tab never reached {name}")


def test_every_page_fits_a_phone_and_shows_markup_as_text(page, markup):
    with_markup = []
    for path in SECTIONS + DETAILS:
        assert page.goto(path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.locator("main img, [onerror]").count() == 0
        with_markup += [path] * (markup in page.inner_text("main"))
    assert with_markup == ["/sessions", *DETAILS[:3]]


def test_models_and_experiments_can_be_switched_by_keyboard(page, filled):
    page.goto("/models")
    press(page, "Activate")
    assert filled.models.active("proxy") == "trees"
    press(page, "Roll back")
    assert filled.models.active("proxy") == "linear"
    page.goto("/experiments")
    press(page, "Start")
    assert running_experiment(filled.shelf).b == "linear"
    press(page, "Stop")
    expect(page.locator(".verdict")).to_contain_text("before the experiment stopped")
