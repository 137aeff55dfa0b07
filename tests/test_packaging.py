import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
HEAVY = {"elasticsearch", "flask", "numpy", "pydantic", "rattler", "scipy", "sklearn", "xgboost"}


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    """Built by way of the source archive, so that an omission from either shows."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([os.environ.get("UV", "uv"), "build", "-q", "-o", folder, ROOT], check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def files_in(folder):
    return {
        path.relative_to(folder)
        for path in folder.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }


@pytest.mark.parametrize("name", ["plugin", "es_mappings"])
def test_the_wheel_holds_the_engine_templates(unpacked_wheel, name):
    assert files_in(unpacked_wheel / "ctxrank" / "_data" / name) == files_in(ROOT / name) != set()


def test_the_wheel_holds_every_page_script_and_module(unpacked_wheel):
    assert files_in(ROOT / "ctxrank") <= files_in(unpacked_wheel / "ctxrank")


def test_help_runs_outside_the_checkout_without_heavy_imports(unpacked_wheel):
    program = "import ctxrank.cli as cli; print(cli.__file__); cli.main()"
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", program, "--help"],
        cwd=unpacked_wheel,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr[-2000:]
    assert result.stdout.startswith(str(unpacked_wheel))
    assert "serve" in result.stdout
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & HEAVY
