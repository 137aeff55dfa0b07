"""An attribute that is worked out when first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class lazy(Generic[T]):
    """Python 3.11's `cached_property` has one lock for all instances, on which searches queue."""

    def __init__(self, work_out: Callable[[Any], T]) -> None:
        self._work_out = work_out
        self._name = work_out.__name__

    def __get__(self, instance: object, _owner: type | None = None) -> T:
        value = self._work_out(instance)
        setattr(instance, self._name, value)
        return value
