"""Telling a file's format by its content, and having a child process convert it.

A small file can unpack to gigabytes, or crash a decoder. Only the child is then lost.
"""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.models.conversion.interface import Converted, Format, Wanted
from selfmod.subprocesses import environment_without_keys
from selfmod.text import megabytes

MAX_FILE_BYTES = 250_000_000
MAX_SECONDS = 60
MAX_MEMORY = 3_000_000_000

_MARGIN = 1_024  # readers put up with this much junk before a PDF
_IMAGE = re.compile(
    rb"\x89PNG\r\n\x1a\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0"
    rb"|....ftyp(avi[fs]|m[is]f1.{4,24}avi[fs])",
    re.DOTALL,
)
_LOCKED_OFFICE_FILE = b"\xd0\xcf\x11\xe0"  # a .doc or .xls starts so too
_HEIC = re.compile(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)


def convertible_format(path: Path) -> Format | None:
    """The file's format, if it is one that is converted and the file can be read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            start = file.read(_MARGIN)
            file.seek(max(path.stat().st_size - _MARGIN, 0))
            end = file.read(_MARGIN)
    except OSError:
        return None
    if _IMAGE.match(start):
        return "image"
    if _HEIC.match(start):
        return "HEIC"
    if start.startswith((b"PK\3\4", _LOCKED_OFFICE_FILE)):
        return "Word" if _is_word(path) else None
    is_pdf = start.startswith(b"%PDF-") or (b"%PDF-" in start and b"startxref" in end)
    return "PDF" if is_pdf else None


def _is_word(path: Path) -> bool:
    """Whether it is a Word document. One that cannot be opened has only its suffix to say so."""
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (OSError, ValueError, NotImplementedError, zipfile.BadZipFile):
        return path.suffix.lower() == ".docx"
    return "[Content_Types].xml" in names and any(name.startswith("word/") for name in names)


def document_text(path: Path) -> str:
    """The text of a PDF or a Word document, if it is one that can be read."""
    with suppress(SetupError):
        if (format := convertible_format(path)) in ("PDF", "Word"):
            return convert(path, format, Wanted()).text
    return ""


def convert(path: Path, format: Format, wanted: Wanted) -> Converted:
    """What can be had of the file. Raises SetupError, with a cause that starts in lower case."""
    import msgspec

    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise SetupError(f"it is {megabytes(size)}, and the limit is {megabytes(MAX_FILE_BYTES)}.")
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", f"{__package__}.child", path],
            input=msgspec.msgpack.encode((format, wanted, MAX_SECONDS, MAX_MEMORY)),
            capture_output=True,
            env=environment_without_keys()
            | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            timeout=MAX_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise SetupError(
            f"reading it takes more than {MAX_SECONDS} seconds, which is the limit. "
            "Save a part of it."
        ) from None
    if child.returncode:
        raise SetupError("its reader crashed, so it may be damaged. Save or download it again.")
    answer: Converted | str = msgspec.msgpack.decode(child.stdout, type=Converted | str)
    if isinstance(answer, str):
        raise SetupError(answer)
    return answer
