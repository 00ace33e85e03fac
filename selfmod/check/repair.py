"""A change to a tree, worked out and not yet made."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Repair:
    """Paths are of files, relative to the root. `contents` goes by where a file is after `moves`.

    A content of None removes the file.
    """

    moves: Mapping[str, str] = field(default_factory=dict)
    contents: Mapping[str, bytes | None] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # such as what could not be mended
