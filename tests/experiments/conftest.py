import pytest

from ctxrank.models.model import Model
from ctxrank.settings import load_settings
from ctxrank.stores import Stores


@pytest.fixture
def stores(tmp_path):
    """Holds the models `old` and `new`, neither of them active."""
    stores = Stores(load_settings(data=tmp_path))
    for created, name in enumerate(["old", "new"]):
        shape = {"fields": [], "features": ["rank"], "weights": [1.0]}
        stores.models.save(Model(name=name, kind="ranksvm", created=created, **shape))
    return stores
