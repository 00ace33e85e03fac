"""Carrying the names that are not saved from one step of a turn to the next.

They are pickles that a model's code has shaped, so only the sandbox ever opens them.
"""

import binascii
import io
import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

_MOST_BYTES = 8_000_000
_Path = tuple[Any, ...]


def pack(namespace: dict[str, Any], names: Collection[str], data: Collection[str]) -> str:
    """What is part of the data is packed as the way to it, so that a change through it counts."""
    import pickle

    paths: dict[int, _Path] = {}

    class Packer(pickle.Pickler):
        def persistent_id(self, value: object) -> _Path | None:
            if not _is_mutable(value):
                return None
            if not paths:
                for name in data:
                    paths.update(_paths(namespace.get(name), (name,)))
            return paths.get(id(value))

    packed, room = {}, _MOST_BYTES
    for name in names:
        with suppress(Exception):  # such as a generator; a later step is told that it is undefined
            Packer(stream := io.BytesIO()).dump(namespace[name])
            if stream.tell() <= room:
                packed[name] = binascii.b2a_base64(stream.getvalue()).decode()
                room -= stream.tell()
    return json.dumps(packed)


def unpack(
    packed: str, namespace: dict[str, Any], has_same_data: bool
) -> Iterator[tuple[str, Any]]:
    if not packed:
        return
    import pickle

    class Unpacker(pickle.Unpickler):
        def persistent_load(self, path: _Path) -> object:
            if not has_same_data:
                raise LookupError(path)
            value = namespace
            for key in path:
                value = _parts(value)[key]
            return value

    for name, text in json.loads(packed).items():
        with suppress(Exception):
            yield name, Unpacker(io.BytesIO(binascii.a2b_base64(text))).load()


def _is_mutable(value: object) -> bool:
    return isinstance(value, list | dict | set) or hasattr(type(value), "__dataclass_fields__")


def _parts(value: Any) -> Any:
    if hasattr(type(value), "__dataclass_fields__"):
        return {name: getattr(value, name, None) for name in value.__dataclass_fields__}
    return value if isinstance(value, dict | list | tuple) else {}


def _paths(value: object, path: _Path) -> Iterator[tuple[int, _Path]]:
    if _is_mutable(value):
        yield id(value), path
    parts = _parts(value)
    for key, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
        if isinstance(part, tuple) or _is_mutable(part):
            yield from _paths(part, (*path, key))
