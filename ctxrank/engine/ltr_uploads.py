"""Our record of which models are in an LTR store, and whether they score the same there."""

from msgspec import Struct

from ctxrank.stores.contract import Shelf
from ctxrank.stores.documents import read_document, write_document


class Upload(Struct, kw_only=True):
    format: int = 1
    name: str  # in the LTR store
    model: str  # on our shelf
    time: float
    state: str  # "unverified", "verified" or "pruned"


class Uploads:
    def __init__(self, shelf: Shelf, ltr_store: str | None) -> None:
        self._shelf = shelf
        self._prefix = f"{ltr_store or ''}@"

    def get(self, name: str) -> Upload | None:
        return read_document(self._shelf, f"uploads/{self._prefix}{name}", Upload)

    def put(self, upload: Upload) -> None:
        write_document(self._shelf, f"uploads/{self._prefix}{upload.name}", upload)

    def is_verified(self, name: str) -> bool:
        upload = self.get(name)
        return upload is not None and upload.state == "verified"

    def in_store(self) -> list[Upload]:
        """Newest first."""
        keys = (key for key in self._shelf.names("uploads") if key.startswith(self._prefix))
        uploads = (self.get(key.removeprefix(self._prefix)) for key in keys)
        return sorted((u for u in uploads if u and u.state != "pruned"), key=lambda u: -u.time)
