import pytest

from ctxrank.engine.client import Engine
from ctxrank.engine.schema import MAX_TEXT_FIELDS, Schema, fetch_schema, read_schema
from ctxrank.errors import InputError
from ctxrank.settings import Endpoint

TEXT, KEYWORD = {"type": "text"}, {"type": "keyword"}


def schema(*indices, text=(), category=None):
    mappings = {f"i{n}": {"mappings": {"properties": fields}} for n, fields in enumerate(indices)}
    return read_schema(mappings, text, category)


@pytest.mark.every_engine
def test_a_dynamic_mapping_gives_its_text_and_category_fields(engine_url, make_index):
    document = {"body": "b", "title": "t", "url": "u", "price": 3, "categories": ["A/B"]}
    name = make_index(engine_url, {"1": document})
    found = fetch_schema(Engine(Endpoint(engine_url, None, None)), [f"{name}*"], [], None)
    assert found == Schema((name,), ("title", "body"), {}, "categories.keyword", True)


@pytest.mark.parametrize("name", ["no-such-index", "no-such-*"])
def test_a_missing_index_is_named(engine_url, name):
    with pytest.raises(InputError, match="has no index no-such-"):
        fetch_schema(Engine(Endpoint(engine_url, None, None)), [name], [], None)


def test_fields_with_unknown_names_are_used_up_to_a_limit():
    found = schema({"title": TEXT} | {f"feld{n}": TEXT for n in range(9)}).text_fields
    assert (found[0], len(found)) == ("title", MAX_TEXT_FIELDS)


def test_one_analysed_form_of_each_field_is_used():
    fields = {
        "title": {**TEXT, "fields": {"english": TEXT, "raw": KEYWORD}},
        "name": {**KEYWORD, "fields": {"analyzed": TEXT}},
    }
    assert schema(fields).text_fields == ("title", "name.analyzed")


def test_fields_that_cannot_match_a_phrase_are_left_out():
    fields = {"title": {**TEXT, "index": False}, "body": {**TEXT, "index_options": "docs"}}
    assert schema(fields | {"notes": TEXT}).text_fields == ("notes",)


def test_fields_inside_objects_know_their_nested_path():
    reviews = {"type": "nested", "properties": {"by": {"properties": {"name": TEXT}}}}
    found = schema({"book": {"properties": {"title": TEXT}}, "reviews": reviews})
    assert found.text_fields == ("book.title", "reviews.by.name")
    assert found.nested == {"reviews.by.name": "reviews"}


@pytest.mark.parametrize(
    ("indices", "field", "is_keyword"),
    [
        ([{"Category": KEYWORD}], "Category", True),
        ([{"topics": TEXT}], "topics", False),
        ([{"category": {**KEYWORD, "doc_values": False}}], "category", False),
        ([{"category": KEYWORD}, {"category": TEXT}], "category", False),
        ([{"odp": {**TEXT, "fields": {"raw": KEYWORD}}}, {"odp": TEXT}], "odp", False),
        ([{"category": {"type": "long"}}], None, False),
        ([{"brand": KEYWORD}], None, False),
    ],
)
def test_the_category_field_is_a_keyword_only_if_it_is_one_everywhere(indices, field, is_keyword):
    found = schema(*indices)
    assert (found.category_field, found.category_is_keyword) == (field, is_keyword)
    assert (found.text_fields, found.ids_can_clash) == ((), len(indices) > 1)


def test_named_fields_win_over_guesses():
    fields = {"title": TEXT, "sku": KEYWORD, "category": KEYWORD, "shelf": KEYWORD}
    found = schema(fields, text=["sku"], category="shelf")
    assert (found.text_fields, found.category_field) == (("sku",), "shelf")


def test_a_misspelt_field_is_refused_with_the_real_ones():
    with pytest.raises(InputError, match=r"no field 'titel'\. Its fields are: title"):
        schema({"title": TEXT}, text=["titel"])


def test_an_index_without_a_mapping_has_no_fields():
    assert read_schema({"new": {"mappings": {}}}, [], None) == Schema(("new",), ())
