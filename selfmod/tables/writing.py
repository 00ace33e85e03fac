"""A collection as the text of a file."""

from collections.abc import Generator

from selfmod.models.interface import Progress
from selfmod.source.values import Value
from selfmod.tables.formats import FORMATS


def written(name: str, collection: Value, format: str) -> Generator[Progress, None, str]:
    """The collection called `name`, as the text of a file in this format."""
    pieces: list[str] = []
    for piece in FORMATS[format].write(name, collection):
        if len(pieces) % 2_000 == 0:
            yield Progress("Writing the rows", len(pieces), len(collection.items))
        pieces.append(piece)
    return "".join(pieces)
