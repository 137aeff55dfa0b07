"""Typed documents on a shelf."""

from typing import TypeVar

import msgspec

from ctxrank.errors import StoreError
from ctxrank.stores.contract import Shelf

T = TypeVar("T")


def read_document(shelf: Shelf, name: str, kind: type[T]) -> T | None:
    data = shelf.get(name)
    try:
        return None if data is None else msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise StoreError(f"The stored document {name} is damaged: {error}") from error


def write_document(shelf: Shelf, name: str, document: object) -> None:
    shelf.put(name, msgspec.json.encode(document))
