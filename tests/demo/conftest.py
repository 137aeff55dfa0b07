from dataclasses import asdict

import pytest
import requests

from ctxrank.demo.wordnet import wordnet_corpus


@pytest.fixture(scope="session")
def wordnet():
    return {document.id: document for document in wordnet_corpus()}


@pytest.fixture(scope="session")
def search_wordnet(wordnet, one_engine_url, make_index):
    """Query -> the engine's first 30 ids."""
    index = make_index(one_engine_url, {key: asdict(value) for key, value in wordnet.items()})

    def search(text):
        query = {"multi_match": {"query": text, "fields": ["title", "text"]}}
        reply = http.post(f"{one_engine_url}/{index}/_search", json={"query": query, "size": 30})
        return [hit["_id"] for hit in reply.json()["hits"]["hits"]]

    with requests.Session() as http:
        yield search
