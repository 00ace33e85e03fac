"""What a conversion is asked for, and what it gives."""

import math
from dataclasses import dataclass, field
from typing import Literal

Format = Literal["image", "HEIC", "PDF", "Word"]

MAX_PICTURES = 20  # of one file
_PATCH = 28  # Claude makes a token of each square this wide
_MOST_PATCHES = 4_784  # and shrinks an image that has more


@dataclass(frozen=True)
class Wanted:
    """What a model can take besides text. By default, nothing."""

    picture_tokens: int = 0  # for all of a file's pictures
    pdf_pages: int = 0  # of a PDF that goes as it is


@dataclass(frozen=True)
class Picture:
    """An image in a format that models take."""

    content: bytes = field(repr=False)
    media_type: str
    tokens: int
    part: str = ""  # which one of several, to follow the file's name: ", page 2"


@dataclass(frozen=True)
class Converted:
    """A document's text or a photo's date and place, and whatever else was wanted of it."""

    text: str = ""
    pictures: tuple[Picture, ...] = ()
    pdf: bytes = field(default=b"", repr=False)
    pdf_pages: int = 0
    gaps: tuple[str, ...] = ()  # sentences on what is missing


def picture_tokens(width: float, height: float) -> int:
    """A tenth more than Claude counts for an image of this size."""
    patches = math.ceil(width / _PATCH) * math.ceil(height / _PATCH)
    return min(patches, _MOST_PATCHES) * 11 // 10 + 4
