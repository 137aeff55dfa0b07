"""The documented recipes, with the real libraries: a click must change the next search."""

import json

import pytest
from playwright.sync_api import expect

RESULT_LINKS = "li a[href*='/doc/']"


def search(page, text):
    box = page.locator("input").first
    box.fill(text)
    box.press("Enter")


def check_a_click_changes_the_next_search(page, site, logged):
    page.goto(site.url)
    search(page, "jaguar")
    expect(page.locator(RESULT_LINKS).first).to_have_attribute("href", "/doc/d0")
    logged("jaguar", lambda found: "d0" in found.seen)
    with page.context.expect_page():
        page.locator(RESULT_LINKS).first.click(button="middle")
    assert [click.doc for click in logged("jaguar", lambda found: found.clicks).clicks] == ["d0"]
    search(page, "cat")
    expect(page.locator(RESULT_LINKS).first).to_contain_text("d1")
    assert logged("cat").model == "demotes-clicked"


def test_plain_html(page, site, recipe, logged):
    site.pages["/"] = recipe("Plain HTML")
    check_a_click_changes_the_next_search(page, site, logged)


@pytest.fixture
def serve_app(site, recipe, node, script_tag):
    def serve(heading):
        bundle = ("npx", "--no", "--", "esbuild", "--bundle", "--loader=jsx", "--jsx=automatic")
        site.pages["/app.js"] = node(*bundle, stdin=recipe(heading))
        site.pages["/"] = (
            f'{script_tag}<div id=box></div><div id=app></div><script src="app.js"></script>'
        )

    return serve


@pytest.mark.parametrize("heading", ["Search UI", "Searchkit and InstantSearch"])
def test_ui_library(page, site, serve_app, logged, heading):
    serve_app(heading)
    check_a_click_changes_the_next_search(page, site, logged)


def test_a_click_on_results_from_searchkits_cache_goes_to_their_search(
    page, site, serve_app, logged
):
    serve_app("Searchkit and InstantSearch")
    page.goto(site.url)
    first = page.locator(RESULT_LINKS).first
    for text in ("jaguar", "jaguar cat", "jaguar"):
        search(page, text)
        expect(first).to_have_attribute("data-ctxrank-query", logged(text).id)
    with page.context.expect_page():
        first.click(button="middle")
    assert logged("jaguar", lambda found: found.clicks)
    assert not logged("jaguar cat").clicks


def test_server_side_app(page, site, recipe, logged):
    module = {"__name__": "shop"}
    exec(recipe("A server-side app"), module)
    site.app = module["app"]
    check_a_click_changes_the_next_search(page, site, logged)


SEARCHKIT = """
import library from "searchkit";
const searchkit = new (library.default ?? library)({
  connection: { host, headers },
  search_settings: { search_attributes: ["title"], result_attributes: ["title"] },
});
const request = { indexName: index, params: { query } };
const reply = await searchkit.handleInstantSearchRequests([request]);
const hits = reply.results[0].hits.map((hit) => [hit.objectID, hit["ctxrank.query_id"][0]]);
"""
SEARCH_UI = """
import Connector from "@elastic/search-ui-elasticsearch-connector";
const reply = await new Connector({ host, index, connectionOptions: { headers } }).onSearch(
  { searchTerm: query, current: 1, resultsPerPage: 20 },
  { search_fields: { title: {} }, result_fields: { title: { raw: {}, snippet: {} } } },
);
const hits = reply.results.map(({ _meta: m }) => [m.id, m.rawHit.fields["ctxrank.query_id"][0]]);
"""


@pytest.mark.parametrize("program", [SEARCHKIT, SEARCH_UI], ids=["searchkit", "search-ui"])
def test_node_clients_are_reranked_with_only_url_and_header_changed(
    proxy, index, node, program, request
):
    def hits(query):
        given = json.dumps(
            [proxy.url, index, query, {"X-Ctxrank-Session": request.node.callspec.id}]
        )
        source = f"const [host, index, query, headers] = {given};{program}"
        source += "console.log(JSON.stringify(hits));"
        return json.loads(node("node", "--input-type=module", stdin=source))

    first = hits("jaguar")
    assert [doc for doc, _ in first] == [f"d{n}" for n in range(12)]
    proxy.click(first[0][1], "d0")
    assert [doc for doc, _ in hits("cat")] == [*(f"d{n}" for n in range(1, 12)), "d0"]
