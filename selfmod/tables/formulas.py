"""The apostrophe that keeps a spreadsheet from taking text for a formula."""

import re

from selfmod.tables.table import Marked

_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
# Text that starts with apostrophes gets one more, so that taking one off is always right.
_NEEDS_MARK = re.compile(rf"\A'*([{_SIGNS}\s]|\Z)|\s\Z")
# Where the list separator is a semicolon, Excel starts a new cell there, even within quotes.
_AFTER_SEMICOLON = re.compile(rf";(?='*[{_SIGNS}])")
_MARKED_AFTER_SEMICOLON = re.compile(rf";'(?='*[{_SIGNS}])")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # how some exporters keep leading zeros


def marked(text: str) -> str:
    """Spaces at either end are marked too, since reading trims them."""
    text = _AFTER_SEMICOLON.sub(";'", text)
    return f"'{text}" if text and _NEEDS_MARK.search(text) else text


def unmarked(cell: str) -> str:
    if ";'" in cell:
        cell = _MARKED_AFTER_SEMICOLON.sub(";", cell)
    if cell[:1] == "'" and _NEEDS_MARK.search(cell[1:]):
        return Marked(cell[1:])
    if cell[:1] == "=" and (formula := _TEXT_FORMULA.fullmatch(cell)):
        return Marked(formula[1])
    return cell.strip()
