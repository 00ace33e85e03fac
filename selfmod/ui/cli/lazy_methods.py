"""Compiling a dataclass's generated methods on their first use, for the command line only.

Python 3.11 and 3.12 compile six for each frozen class as it is defined, which is a third of a cold
turn, and a turn calls few of them. Later Pythons compile them in one go, and are left alone.
"""

import dataclasses
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

_PACKAGES = "selfmod.", "seccompy.", "landlockpy."  # all that a turn imports with dataclasses


class _LazyMethod:
    """Stands in a class until it is first looked up, and then puts the real method there."""

    def __init__(self, name: str, create: Callable[[], Any]) -> None:
        self.__name__, self._create = name, create

    @cached_property
    def _method(self) -> Any:
        return self._create()

    def __get__(self, instance: object, owner: type) -> Any:
        for base in owner.__mro__:
            if vars(base).get(self.__name__) is self:
                self._method.__qualname__ = f"{base.__qualname__}.{self.__name__}"
                setattr(base, self.__name__, self._method)
        return self._method.__get__(instance, owner)

    def __call__(self, instance: object) -> Any:
        """How `__repr__` is reached, which `dataclasses` wraps in a function."""
        return self._method(instance)


def install() -> None:
    """Apply to the classes that those packages define from here on."""
    create = vars(dataclasses).get("_create_fn")
    if create is None:
        return

    def create_lazily(name: str, *parts: Any, **options: Any) -> object:
        later = partial(create, name, *parts, **options)
        module = (options.get("globals") or {}).get("__name__", "")
        return _LazyMethod(name, later) if module.startswith(_PACKAGES) else later()

    vars(dataclasses)["_create_fn"] = create_lazily
