import json

import pytest
from typer.testing import CliRunner

from ctxrank.cli import app
from ctxrank.settings import load_settings
from ctxrank.stores import Stores
from tests.support.clicks import Site, without_grades


@pytest.fixture
def stores(tmp_path):
    return Stores(load_settings(data=tmp_path / "data"))


@pytest.fixture
def log_sessions(stores):
    def add(sessions):
        stores.log.add([search for session in sessions for search in session])

    return add


@pytest.fixture
def sessions():
    return without_grades(Site(subjects=5).sessions(150))


@pytest.fixture
def run(tmp_path):
    """A command's output, parsed if it is JSON. In this process, to import scikit-learn once."""

    def invoke(*arguments, data="data"):
        line = [*map(str, arguments), "--data", str(tmp_path / data)]
        result = CliRunner().invoke(app, line, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in line else result.stdout

    return invoke
