"""Named JSON documents as files in the data folder."""

import os
import tempfile
from pathlib import Path
from urllib.parse import quote, unquote

from ctxrank.errors import StoreError


class FileShelf:
    def __init__(self, root: Path) -> None:
        self._root = root

    def get(self, name: str) -> bytes | None:
        path = self._path(name)
        try:
            return path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StoreError(f"Cannot read {path}: {error.strerror}") from error

    def put(self, name: str, data: bytes) -> None:
        """Readers see the old document or the new one, never a part."""
        path = self._path(name)
        try:
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as drafts:
                draft = Path(drafts, "draft")
                with draft.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                draft.chmod(0o600)
                draft.replace(path)
        except OSError as error:
            raise StoreError(f"Cannot write {path}: {error.strerror}") from error

    def names(self, folder: str) -> list[str]:
        return sorted(unquote(path.stem) for path in (self._root / folder).glob("*.json"))

    def _path(self, name: str) -> Path:
        folder, _, rest = name.partition("/")
        return self._root / folder / f"{quote(rest, safe='')}.json"
