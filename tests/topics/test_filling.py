import json

import pytest
import requests
from typer.testing import CliRunner

from ctxrank.cli import app
from ctxrank.engine import documents
from ctxrank.errors import EngineError, InputError
from ctxrank.settings import load_settings
from ctxrank.topics.category_field import CategoryField
from ctxrank.topics.filling import run_topics

UNLABELLED = {"owl": {"text": "feather beak"}, "van": {"text": "fuel wheel"}, "x": {"text": "?"}}


@pytest.fixture
def file(examples, tmp_path):
    path = tmp_path / "examples.csv"
    path.write_text("text,path\n" + "".join(f"{e.text},{e.paths[0]}\n" for e in examples))
    return path


@pytest.fixture
def labelled(examples):
    return {n: {"text": e.text, "category": e.paths[0]} for n, e in enumerate(examples)}


def sources(url, index):
    hits = requests.get(f"{url}/{index}/_search?size=500", timeout=60).json()["hits"]["hits"]
    return {hit["_id"]: hit["_source"] for hit in hits}


def test_a_dry_run_changes_nothing_and_write_adds_a_keyword_field(engine_url, make_index, file):
    strict = {"dynamic": "strict", "properties": {"text": {"type": "text"}}}
    index = make_index(engine_url, UNLABELLED, strict)
    command = ["topics", str(file), "--upstream", engine_url, "--index", index]

    def mapping():
        return requests.get(f"{engine_url}/{index}", timeout=60).json()[index]["mappings"]

    assert "of 3 examined, 2 would get a topic" in CliRunner().invoke(app, command).stdout
    assert (sources(engine_url, index), mapping()) == (UNLABELLED, strict)
    filling = json.loads(CliRunner().invoke(app, [*command, "--write", "--json"]).stdout)["filling"]
    assert (filling["labelled"], filling["unsure"]) == (2, 1)
    found = {doc: source.get("categories") for doc, source in sources(engine_url, index).items()}
    assert found == {"owl": ["Animals/Birds"], "van": ["Cars"], "x": None}
    assert mapping()["properties"]["categories"] == {"type": "keyword"}


def test_a_stopped_run_resumes_without_learning_from_its_own_labels(
    engine_url, make_index, labelled, monkeypatch
):
    gaps = {f"van{n}": {"text": "fuel wheel"} for n in range(50)}
    index = make_index(engine_url, labelled | gaps, shards=2)
    settings = load_settings(upstream=engine_url, index=index)
    write = CategoryField.write

    def write_and_fail(field, labels):
        write(field, labels)
        field.refresh()
        raise EngineError("stopped")

    with monkeypatch.context() as patch, pytest.raises(EngineError, match="stopped"):
        patch.setattr(documents, "_PAGE", 20)
        patch.setattr(CategoryField, "write", write_and_fail)
        run_topics(settings, None, write=True)
    report = run_topics(settings, None, write=True)
    assert (report.examples, report.filling.labelled) == (len(labelled), 30)
    found = sources(engine_url, index)
    assert all(found[doc]["category"] == ["Cars"] for doc in gaps)
    assert all(found[str(doc)] == source for doc, source in labelled.items())


def test_labels_are_written_as_the_index_spells_them(one_engine_url, make_index, labelled):
    spelled = {n: d | {"category": d["category"].replace("/", " > ")} for n, d in labelled.items()}
    index = make_index(one_engine_url, spelled | UNLABELLED)
    run_topics(load_settings(upstream=one_engine_url, index=index), None, write=True)
    (label,) = sources(one_engine_url, index)["owl"]["category"]
    assert " > " in label and label in {source["category"] for source in spelled.values()}


def test_a_label_written_meanwhile_or_ignored_by_the_mapping_is_kept(
    engine_url, make_index, file, monkeypatch
):
    short = {"properties": {"categories": {"type": "keyword", "ignore_above": 20}}}
    long = {"text": "fuel", "categories": "A/Path/That/Is/Too/Long"}
    index = make_index(engine_url, UNLABELLED | {"long": long}, short)
    mine, write = {"text": "feather beak", "categories": "Mine"}, CategoryField.write

    def write_after_someone_else(field, labels):
        assert requests.put(f"{engine_url}/{index}/_doc/owl", json=mine, timeout=60).ok
        return write(field, labels)

    monkeypatch.setattr(CategoryField, "write", write_after_someone_else)
    report = run_topics(load_settings(upstream=engine_url, index=index), file, write=True)
    assert (report.filling.labelled, report.filling.changed) == (1, 1)
    found = sources(engine_url, index)
    assert (found["owl"], found["long"]) == (mine, long)


def test_an_inner_field_is_filled_beside_its_siblings_also_with_routing(
    engine_url, make_index, file
):
    listed = {"text": "fuel", "about": [{"by": "a"}, {"by": "b"}]}
    index = make_index(engine_url, {"listed": listed}, shards=3)
    routed = {"text": "fuel", "about": {"by": "a"}}
    requests.put(f"{engine_url}/{index}/_doc/routed?routing=r&refresh", json=routed, timeout=60)
    settings = load_settings(upstream=engine_url, index=index, category_field="about.topic")
    run_topics(settings, file, write=True)
    found = sources(engine_url, index)
    assert (found["routed"]["about"], found["listed"]) == ({"by": "a", "topic": ["Cars"]}, listed)


def test_an_index_that_would_lose_fields_or_has_no_labels_is_refused(engine_url, make_index, file):
    partial = make_index(engine_url, UNLABELLED, {"_source": {"excludes": ["vector"]}})
    with pytest.raises(InputError, match="would lose fields"):
        run_topics(load_settings(upstream=engine_url, index=partial), file, write=True)
    bare = make_index(engine_url, UNLABELLED)
    with pytest.raises(InputError, match="No document in the index has a category"):
        run_topics(load_settings(upstream=engine_url, index=bare), None, write=True)
