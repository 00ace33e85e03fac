"""The text of a vCard or iCalendar file. Both are lines of NAME;PARAMETER=x:VALUE."""

import re
from contextlib import suppress
from dataclasses import replace

from selfmod.errors import SelfmodError
from selfmod.tables.input_file import InputFile
from selfmod.tables.table import Remarks


def component_text(file: InputFile, component: str, remarks: Remarks) -> str:
    """The text of a file of VCARD or VCALENDAR components, which must be whole."""
    text = re.sub(r"\r*\n|\r", "\n", _as_declared(file).text(remarks)).replace("\n\ufeff", "\n")
    begun, ended = (
        len(re.findall(rf"(?im)^{word}:{component}[ \t]*$", text.lstrip()))
        for word in ("BEGIN", "END")
    )
    if text.strip() and not begun:
        raise SelfmodError(f"It has no line BEGIN:{component}. Give its format with --format.")
    if begun != ended:
        raise SelfmodError(f"An END:{component} is missing, as if it was cut short. Save it again.")
    # A space at the end of a line counts only where the line is folded.
    return re.sub(r"(?<=\S)[ \t]++(?=\n\S|\n*\Z)", "", text)


def _as_declared(file: InputFile) -> InputFile:
    """The file as UTF-8 with no fold inside a character, or else in the charset that it names."""
    if file.encoding:
        return file
    joined = re.sub(rb"\r?\n[ \t](?=[\x80-\xbf])", b"", file.content)
    with suppress(UnicodeError):
        joined.decode()
        return replace(file, content=joined)
    named = set(re.findall(rb"(?i);CHARSET=([\w-]+)[^\n]*[\x80-\xff]", file.content))
    if len(named) == 1:
        with suppress(UnicodeError, LookupError):
            return replace(file, content=file.content.decode(named.pop().decode()).encode())
    return file
