"""An attached file that `import` can read, and as much of it as a model is shown."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from selfmod.errors import SelfmodError
from selfmod.models import local_only
from selfmod.models.attachments import AttachedText, read_attachment, text_attachment
from selfmod.models.interface import Attachment, estimate_tokens
from selfmod.source.syntax.outline import Outline
from selfmod.tables.formats import FORMATS, format_in, format_of
from selfmod.tables.grids.workbook import SIGNATURES
from selfmod.tables.input_file import InputFile
from selfmod.tables.reading import Reading, Unclear
from selfmod.tables.shape import Shape
from selfmod.tables.table import MAX_FILE_BYTES, Destination, Remarks, Table, named_cells
from selfmod.text import count
from selfmod.turn.events import follow

_MOST_EXCERPT_TOKENS = 1_500


@dataclass(frozen=True, kw_only=True)
class ImportableFile(AttachedText):
    """An attachment with the bytes that an import reads, as they were when it was attached."""

    file: InputFile = field(repr=False)
    size: str = ""  # such as "1,200 rows", if `text` is only the start

    @property
    def may_be_prose(self) -> bool:
        return format_of(self.file.name) in ("notes", "text")

    @property
    def is_prose(self) -> bool:
        """Whether it is a text, and no table. A .txt file can be either."""
        if format_of(self.file.name) == "text":
            return not _has_columns(self.text)
        return self.may_be_prose

    @cached_property
    def rows(self) -> list[list[str]]:
        """The cells of each row, as text. A file that no import could read has none."""
        try:
            format = format_in(self.file)
            sheets = dict(_sheets(self.file, "csv" if format == "text" else format, Reading()))
        except SelfmodError:
            return []
        return [cells for table in sheets.values() for cells in _cells(table)]

    @cached_property
    def presented(self) -> str:
        shown = Attachment(self.name, self.text).presented
        if not self.size:
            return shown
        return (
            f"{shown}\nThat is only the start of the file, which has {self.size}. Never answer "
            "for the whole from this part: attachment_text() gives your code all of it."
        )


def read_importable(path: Path, room: int) -> Attachment:
    """The file as an attachment. Of a table that needs more than `room` tokens, its first rows."""
    if (format := format_of(path.name)) is None:
        return read_attachment(path)

    def importable(name: str, content: bytes) -> Attachment:
        file = InputFile(path.name, content, path=path)
        if format == "workbook" and content.startswith(SIGNATURES):
            return _fitted(ImportableFile(name, _as_csv(file), file=file), room)
        text = text_attachment(name, content, MAX_FILE_BYTES)
        whole = ImportableFile(name, text.text, notes=text.notes, file=file)
        return _fitted(whole, room)

    return read_attachment(path, importable)


def _fitted(whole: ImportableFile, room: int) -> ImportableFile:
    text = whole.text
    if estimate_tokens(text) <= room or whole.is_prose:
        return whole
    start = text[: 3 * _MOST_EXCERPT_TOKENS]
    start = start[: len(start) * min(room // 6, _MOST_EXCERPT_TOKENS) // estimate_tokens(start)]
    start = start.rpartition("\n")[0] or start
    if local_only.is_local_only(text) and not local_only.is_local_only(start):
        start += f"\n{local_only.MARK}"
    size = count(len(whole.rows), "row") if whole.rows else count(len(text.splitlines()), "line")
    note = (
        f"{whole.name} ({size}) is long, so the model is shown only its start. "
        "An import, or the model's code, reads all of it."
    )
    return replace(whole, text=start, whole_text=text, size=size, notes=(*whole.notes, note))


def _has_columns(text: str) -> bool:
    """Whether nearly all of its first lines have as many of one delimiter."""
    lines = [line for line in text[:20_000].splitlines() if line.strip()]
    counts = Counter((mark, line.count(mark)) for line in lines for mark in ",;\t|" if mark in line)
    return max(counts.values(), default=0) >= max(3, 0.8 * len(lines))


def _as_csv(workbook: InputFile) -> str:
    """Each sheet's rows, under its name if there are several."""
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    for name, table in _sheets(workbook, "workbook", Reading()):
        writer.writerows([[f"Sheet: {name}"]] * bool(name))
        writer.writerows([list(table.columns), *_cells(table)])
    return text.getvalue()


def _sheets(file: InputFile, format: str, reading: Reading) -> Iterator[tuple[str, Table]]:
    """The file's tables, by sheet. Any other doubt is settled by the first choice."""
    anywhere = Destination("rows", None, (), Shape(Outline("")))
    try:
        yield reading.sheet, follow(FORMATS[format].read(file, anywhere, reading, Remarks()))
    except Unclear as unclear:
        sheets = [choice for choice in unclear.choices if choice.reading.sheet]
        for choice in sheets or unclear.choices[:1]:
            yield from _sheets(file, format, reading.then(choice.reading))
    except SelfmodError as error:
        if not reading.sheet:
            raise
        yield reading.sheet, Table([{"Not read": str(error)}])  # the other sheets may be sound


def _cells(table: Table) -> Iterator[list[str]]:
    for row in table.rows:
        cells = map(named_cells(row).get, table.columns)
        yield ["" if cell is None else str(cell) for cell in cells]
