import time

import pytest
from playwright.sync_api import expect

EVENTS = "**/_ctxrank/events"
XHR_SEARCH = """([url, text]) => new Promise((resolve) => {
  const request = new XMLHttpRequest();
  request.open("POST", url);
  request.setRequestHeader("Content-Type", "application/json");
  request.onload = () => resolve(JSON.parse(request.responseText).hits.hits[0]._id);
  request.send(JSON.stringify({ query: { match: { title: text } } }));
})"""
FETCH_SEARCH = """async ([url, text]) => {
  const body = JSON.stringify({ query: { match: { title: text } } });
  const headers = { "Content-Type": "application/json" };
  const reply = await fetch(new Request(url, { method: "POST", headers, body }));
  return (await reply.json()).hits.hits[0]._id;
}"""
SLOW_EVENTS = """{
  const plain = fetch;
  window.fetch = async (url, init) => {
    if (String(url).endsWith("/events")) await new Promise((resolve) => setTimeout(resolve, 150));
    return plain(url, init);
  };
}"""


def search(page, text):
    page.fill("input", text)
    page.press("input", "Enter")
    expect(page.locator("li")).to_have_count(10)


def link(page, doc):
    return page.locator(f"[data-ctxrank-doc={doc}] a")


@pytest.fixture
def show_results(page, site, recipe):
    def show(extra="", change=("", "")):
        site.pages["/"] = "<!doctype html>" + recipe("Plain HTML").replace(*change) + extra
        page.goto(site.url)
        search(page, "jaguar")

    return show


def test_a_click_survives_navigation_and_coming_back_reports_the_dwell(page, show_results, logged):
    show_results()
    link(page, "d2").click()
    page.wait_for_url("**/doc/d2")
    assert logged("jaguar", lambda s: s.clicks).clicks[0].dwell is None
    page.wait_for_timeout(300)
    page.go_back()
    (click,) = logged("jaguar", lambda s: s.clicks[0].dwell).clicks
    assert click.doc == "d2"
    assert click.dwell >= 0.3


def test_the_results_own_page_reports_a_conversion_and_the_dwell_of_one_who_never_returns(
    page, site, show_results, logged, script_tag
):
    site.pages["/doc/d1"] = f"{script_tag}<button data-ctxrank-convert>Buy</button>"
    show_results()
    link(page, "d1").press("Enter")
    page.click("button")
    assert (
        logged("jaguar", lambda s: s.clicks and s.clicks[0].conversion_time).clicks[0].doc == "d1"
    )
    page.goto(f"{site.url}/elsewhere")
    assert logged("jaguar", lambda s: s.clicks[0].dwell).clicks[0].dwell > 0


def test_a_single_page_app_reports_dwell_on_going_back(page, show_results, logged):
    router = "(event) => (event.preventDefault(), history.pushState(null, '', event.target.href))"
    show_results(f"<script>results.onclick = {router}</script>")
    link(page, "d4").click()
    page.go_back()
    assert logged("jaguar", lambda s: s.clicks and s.clicks[0].dwell).clicks[0].doc == "d4"


def test_a_single_page_app_reports_dwell_on_routing_back(page, show_results, logged):
    show_results("""<script>
      const route = (url) => (history.pushState(null, "", url), results.hidden = url !== "/");
      results.onclick = (event) => (event.preventDefault(), route(event.target.href));
    </script>""")
    link(page, "d4").click()
    page.wait_for_timeout(300)
    page.evaluate("route('/')")
    assert logged("jaguar", lambda s: s.clicks and s.clicks[0].dwell).clicks[0].dwell >= 0.3


def test_a_results_page_that_changes_its_address_on_a_click_is_not_the_result(
    page, show_results, logged
):
    show_results("<script>results.onclick = () => history.replaceState(null, '', '#d0')</script>")
    link(page, "d0").click()
    page.wait_for_url("**/doc/d0")
    page.wait_for_timeout(700)
    page.go_back()
    assert logged("jaguar", lambda s: s.clicks and s.clicks[0].dwell).clicks[0].dwell >= 0.7


def test_results_that_fade_in_are_impressions(show_results, logged):
    show_results("<style>@keyframes in { from { opacity: 0 } } li { animation: in .1s .5s both }")
    assert "d0" in logged("jaguar", lambda s: s.seen).seen


def test_an_id_that_two_indices_share_is_reported_only_with_its_index(page, show_results):
    fields = {"ctxrank.query_id": ["q"]}
    hits = [
        {"_index": index, "_id": f"d{n}", "_source": {"title": "t", "url": "/"}, "fields": fields}
        for n in range(5)
        for index in "ab"
    ]
    page.route("**/_search", lambda route: route.fulfill(json={"hits": {"hits": hits}}))
    show_results("<script>onclick = (event) => event.preventDefault()</script>")
    page.evaluate("results.children[2].dataset.ctxrankIndex = 'a'")
    with page.expect_request(lambda r: '"click"' in (r.post_data or "")) as sent:
        page.locator("li a").nth(0).click()
        page.locator("li a").nth(2).click()
    (click,) = sent.value.post_data_json
    assert click["event_attributes"]["object"] == {"object_id": "d1", "index": "a"}


def test_the_right_button_and_the_space_beside_a_link_are_not_clicks(page, show_results, logged):
    show_results()
    link(page, "d0").click(button="right")
    page.locator("[data-ctxrank-doc=d1]").click(position={"x": 600, "y": 5})
    link(page, "d2").click()
    assert [click.doc for click in logged("jaguar", lambda s: s.clicks).clicks] == ["d2"]


def test_only_results_that_were_on_screen_are_impressions(page, show_results, logged):
    show_results("<style>li { height: 250px } li:nth-child(9) { visibility: hidden }</style>")
    assert set(logged("jaguar", lambda s: s.seen).seen) == {"d0", "d1"}
    page.keyboard.press("Tab")
    page.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert set(logged("jaguar", lambda s: "d9" in s.seen).seen) == {"d0", "d1", "d9"}


@pytest.mark.parametrize("searcher", [FETCH_SEARCH, XHR_SEARCH], ids=["fetch", "xhr"])
def test_a_slow_click_still_reaches_the_proxy_before_the_next_search(
    page, show_results, proxy, index, searcher
):
    page.add_init_script(SLOW_EVENTS)
    show_results("<script>onclick = (event) => event.preventDefault()</script>")
    click_and_search = f"(given) => (document.querySelector('a').click(), ({searcher})(given))"
    assert page.evaluate(click_and_search, [f"{proxy.url}/{index}/_search", "cat"]) == "d1"


def test_a_click_that_failed_is_sent_by_the_next_page(page, site, show_results, logged, script_tag):
    site.pages["/doc/d3"] = script_tag
    page.route(EVENTS, lambda route: route.continue_() if "d3" in page.url else route.abort())
    show_results("<script>onclick = (event) => event.preventDefault()</script>")
    with page.expect_event("requestfailed"):
        link(page, "d3").click()
    page.goto(f"{site.url}/doc/d3")
    assert logged("jaguar", lambda s: s.clicks).clicks[0].doc == "d3"


def test_a_click_that_failed_is_sent_again_by_itself(page, show_results, logged):
    show_results("<script>onclick = (event) => event.preventDefault()</script>")
    logged("jaguar", lambda s: len(s.seen) == 10)
    page.route(EVENTS, lambda route: route.abort(), times=1)
    link(page, "d3").click()
    assert logged("jaguar", lambda s: s.clicks).clicks[0].doc == "d3"


def test_search_goes_on_when_events_hang(page, show_results, logged):
    hanging = []
    page.route(EVENTS, lambda route: hanging.append(route))
    show_results("<script>onclick = (event) => event.preventDefault()</script>")
    link(page, "d0").click()
    search(page, "cat")
    assert logged("cat").ids[0] == "d0"
    assert hanging


def test_tabs_share_a_session_that_ends_after_thirty_idle_minutes(page, site, show_results):
    page.clock.install()
    show_results()
    first = page.evaluate("ctxrank.session()")
    (cookie,) = page.context.cookies()
    assert cookie["expires"] == pytest.approx(time.time() + 1800, abs=120)
    other = page.context.new_page()
    other.goto(site.url)
    assert other.evaluate("ctxrank.session()") == first == cookie["value"]
    other.close()
    page.clock.fast_forward("31:00")
    page.context.clear_cookies()  # the cookie jar keeps the real time
    assert page.evaluate("ctxrank.session()") != first


def test_the_session_goes_to_no_other_server(page, site, show_results):
    show_results()
    assert page.evaluate("fetch('/articles/_search').then((reply) => reply.ok)")
    assert site.session_headers == []


def test_nothing_is_stored_or_sent_without_consent(page, show_results, logged):
    def traces():
        return page.context.cookies(), page.evaluate("localStorage.length + sessionStorage.length")

    sent = []
    page.on("request", lambda request: sent.append(request))
    show_results(
        "<script>onclick = (event) => event.preventDefault()</script>",
        change=('client.js"', 'client.js" data-wait-for-consent'),
    )
    link(page, "d0").click()
    page.wait_for_timeout(1400)
    assert traces() == ([], 0)
    assert not [r for r in sent if "events" in r.url or "x-ctxrank-session" in r.headers]

    page.evaluate("ctxrank.consent(true)")
    search(page, "cat")
    logged("cat", lambda s: s.seen)
    link(page, "d1").click()
    assert logged("cat", lambda s: s.clicks).clicks[0].doc == "d1"
    page.evaluate("ctxrank.consent(false)")
    assert traces() == ([], 0)


def test_consent_withdrawn_in_one_tab_is_withdrawn_in_all(page, site, show_results):
    show_results()
    other = page.context.new_page()
    other.goto(site.url)
    other.evaluate("ctxrank.consent(false)")
    page.wait_for_function("ctxrank.session() === null")
    search(page, "cat")
    assert page.context.cookies() == []


def test_search_works_where_storage_is_forbidden(page, show_results, logged):
    page.add_init_script(
        "for (const name of ['localStorage', 'sessionStorage'])"
        " Object.defineProperty(window, name, { get() { throw new Error('denied') } })"
    )
    show_results()
    link(page, "d0").click()
    assert logged("jaguar", lambda s: s.clicks).clicks[0].doc == "d0"
