"""When and where a photo was taken, from its EXIF, XMP and IPTC data.

Cameras and editors write these carelessly. A value that is not sound is left out, never mended.
"""

import html
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from PIL import Image, IptcImagePlugin
from PIL.ExifTags import GPS, IFD, Base

from selfmod.decoding import decode
from selfmod.text import inert, one_line, shorten

_MOMENT = re.compile(
    r"(\d{4})[-:/](\d\d)[-:/](\d\d)(?:[ T](\d\d):(\d\d)(?::(\d\d))?[.\d]*)?(Z|[-+]\d\d:\d\d)?"
)
# The parts of a place's name, from the smallest: in XMP, and as IPTC datasets.
_PLACE_PARTS = {
    "Iptc4xmpCore:Location": (2, 92),
    "photoshop:City": (2, 90),
    "photoshop:State": (2, 95),
    "photoshop:Country": (2, 101),
}


def date_and_place(image: Image.Image) -> str:
    """A line for each of the date, the coordinates and the place's name that the image has."""
    exif, xmp = exif_of(image), image.info.get("xmp") or b""
    xmp = xmp.decode(errors="replace") if isinstance(xmp, bytes) else str(xmp)
    facts = {
        "Taken": _taken(_directory(exif, IFD.Exif), xmp),
        "Latitude, longitude": _coordinates(_directory(exif, IFD.GPSInfo)),
        "Place": _place_name(image, xmp),
    }
    return "\n".join(f"{label}: {value}" for label, value in facts.items() if value)


def exif_of(image: Image.Image) -> Image.Exif:
    """Its EXIF data, or none if that is damaged."""
    try:
        return image.getexif()
    except Exception:
        return Image.Exif()


def _directory(exif: Image.Exif, which: IFD) -> Mapping[int, Any]:
    try:
        return exif.get_ifd(which)
    except Exception:
        return {}


def _taken(exif: Mapping[int, Any], xmp: str) -> str:
    def with_offset(time: Base, offset: Base) -> str:
        return "".join(str(exif.get(tag, "")).strip("\0 ") for tag in (time, offset))

    for written in (
        with_offset(Base.DateTimeOriginal, Base.OffsetTimeOriginal),
        _property(xmp, "exif:DateTimeOriginal"),
        _property(xmp, "photoshop:DateCreated"),
        with_offset(Base.DateTimeDigitized, Base.OffsetTimeDigitized),
    ):
        if found := _MOMENT.match(written):
            year, month, day, hour, minute, second = (int(n or 0) for n in found.groups()[:6])
            with suppress(ValueError):  # an unset clock writes zeros
                moment = datetime(year, month, day, hour, minute, second)
                offset = (found[7] or "").replace("Z", "+00:00")
                return f"{moment} {offset}".strip() if found[4] else str(moment.date())
    return ""


def _coordinates(gps: Mapping[int, Any]) -> str:
    try:
        latitude = _degrees(gps[GPS.GPSLatitude], {"N": 1, "S": -1}, gps[GPS.GPSLatitudeRef])
        longitude = _degrees(gps[GPS.GPSLongitude], {"E": 1, "W": -1}, gps[GPS.GPSLongitudeRef])
    except (KeyError, TypeError, ValueError, ZeroDivisionError):
        return ""
    # A phone with no fix, or that hides the place, writes zeros or 0/0.
    is_sound = abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude)
    return f"{latitude:.5f}, {longitude:.5f}" if is_sound else ""


def _degrees(parts: tuple[float, ...], signs: dict[str, int], side: object) -> float:
    degrees = sum(float(part) / 60.0**place for place, part in enumerate(parts))
    return abs(degrees) * signs[str(side)[:1].upper()]


def _place_name(image: Image.Image, xmp: str) -> str:
    parts = [_property(xmp, name) for name in _PLACE_PARTS]
    if not any(parts):
        with suppress(Exception):
            iptc: Any = IptcImagePlugin.getiptcinfo(image)  # type: ignore[arg-type]
            found = [decode(iptc.get(key, b""), lenient=True) for key in _PLACE_PARTS.values()]
            parts = [part.body for part in found if part]
    names = (shorten(inert(one_line(part)), 100) for part in parts)
    return ", ".join(dict.fromkeys(filter(None, names)))


def _property(xmp: str, name: str) -> str:
    """The value of a simple property, which may be written as an attribute or as an element."""
    found = re.search(rf"""\b{name}\s*=\s*(["'])(.*?)\1|<{name}>([^<]*)""", xmp)
    return html.unescape(found[2] or found[3] or "").strip() if found else ""
