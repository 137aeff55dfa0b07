"""The contract of the shelf and of the models on it, embedded and in each engine."""

import random

import pytest

from ctxrank.errors import InputError, StoreError
from ctxrank.stores import Stores
from ctxrank.stores.elastic_shelf import PART_BYTES
from tests.stores.samples import model


def test_any_name_is_kept_in_its_folder(stores):
    shelf = stores.shelf
    assert (shelf.get("models/x"), shelf.names("models")) == (None, [])
    names = ["../../up", "a b.json", "v1.2", "東京*"]
    for name in names:
        shelf.put(f"models/{name}", name.encode())
    shelf.put("active/v1.2", b"")
    assert shelf.names("models") == names
    assert [shelf.get(f"models/{name}").decode() for name in names] == names
    assert shelf.get("active/v1.2") == b""


def test_a_large_document_can_be_stored_and_replaced(settings, stores):
    large = random.Random(0).randbytes(2 * PART_BYTES + 1)
    for data in (large, b"small"):
        stores.shelf.put("models/m", data)
        assert Stores(settings).shelf.get("models/m") == data
    assert stores.shelf.names("models") == ["m"]


def test_each_scoring_mode_rolls_back_through_its_own_history(stores):
    models = stores.models
    for saved in (model("a"), model("b"), model("e", scoring="engine")):
        models.save(saved)
        assert models.activate(saved.name) == models.activate(saved.name) == saved
    assert (models.active("proxy"), models.active("ltr")) == ("b", None)
    assert [models.rollback("proxy"), models.rollback("proxy")] == ["a", None]
    assert models.active("engine") == "e"
    with pytest.raises(InputError, match="nothing to roll back"):
        models.rollback("proxy")


def test_a_missing_damaged_or_newer_model_is_not_activated(stores):
    stores.shelf.put("models/cut", b'{"format": 1, "na')
    stores.models.save(model("newer", format=999))
    with pytest.raises(InputError, match="no model 'gone'"):
        stores.models.activate("gone")
    with pytest.raises(StoreError, match="damaged"):
        stores.models.activate("cut")
    with pytest.raises(StoreError, match="upgrade ctxrank"):
        stores.models.activate("newer")
    assert stores.models.active("proxy") is None
