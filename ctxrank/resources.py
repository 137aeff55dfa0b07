"""Files that ship with ctxrank: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def resource(path: str) -> Path:
    """`path` starts with `plugin/` or `es_mappings/`."""
    packaged = _PACKAGE / "_data"
    return (packaged if packaged.is_dir() else _PACKAGE.parent) / path
