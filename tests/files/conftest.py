import json
import subprocess
import sys

import pytest

from ctxrank.files.reading import read_log
from ctxrank.settings import load_settings


@pytest.fixture
def write(tmp_path):
    """Save text, bytes or a list of JSON values, and return the path."""

    def save(content, name="log"):
        if isinstance(content, list):
            content = "".join(json.dumps(value) + "\n" for value in content)
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(write):
    def searches(content, with_documents=False, **options):
        settings = load_settings(**options)
        return list(read_log(write(content), settings, with_documents=with_documents))

    return searches


@pytest.fixture
def line():
    def make(query="jaguar", ids="abc", second=0, **more):
        time = f"2024-01-31T10:{second // 60:02}:{second % 60:02}Z"
        results = [{"id": doc} for doc in ids]
        return {"session": "s", "time": time, "query": query, "results": results} | more

    return make


@pytest.fixture
def ctxrank(tmp_path):
    """Run a command on the data folder `tmp_path / "data"`."""

    def run(*arguments):
        command = [sys.executable, "-m", "ctxrank", *arguments, "--data", tmp_path / "data"]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=120)

    return run
