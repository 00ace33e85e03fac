"""Notes, from a text or Markdown file, from a folder of them, or from a table that has no day."""

import csv
import os
import re
from collections import Counter
from collections.abc import Generator
from contextlib import suppress
from datetime import date, datetime
from pathlib import Path, PurePath

from selfmod.errors import SelfmodError
from selfmod.models.interface import Progress
from selfmod.source.values import MAPPINGS
from selfmod.tables.input_file import InputFile
from selfmod.tables.personal.details import (
    ColumnDates,
    FoundRecord,
    Mentions,
    Placement,
    RecordKind,
    text_rows,
)
from selfmod.tables.personal.note_splitting import facts_in, sections_of
from selfmod.tables.personal.todos import add_done
from selfmod.tables.reading import Reading
from selfmod.tables.table import (
    Destination,
    Remarks,
    Table,
    first_matching,
    matching,
    quoted,
    require_few_enough,
)
from selfmod.timing import machine_zone, wall_clock

MAX_FILES = 5_000  # of notes, in a folder
MAX_ENTRIES = 50_000  # of any kind that are looked at
MAX_NOTE_BYTES = 8 * 10**6  # in all
MARKDOWN = ".md", ".markdown"
NOTE = RecordKind(
    title="text",
    text="text",
    synonyms={"text": "note body content fact memo what", "day": "date created added written"},
    usual=("text", "day"),
    keys=(),
)
_TEXT_NAMES = "text", "note", "notes", "body", "content", "fact", "facts", "memo"
_DAY_NAMES = "day", "date", "created", "created time", "created at", "added"
_FRONT_MATTER = re.compile(r"(?m)---[ \t]*\n(\w[\w -]*:.*\n(?:.*\n)*?)(?:---|\.\.\.)[ \t]*$")
_DAY = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_.]?)(\d\d)\2(\d\d)(?!\d\d?\b)")
_SAMPLE = 200  # lines that tell a table from notes


def read_notes(
    file: InputFile, into: Destination, reading: Reading, remarks: Remarks
) -> Generator[Progress, None, Table]:
    """A row for each note."""
    placement, mentions = Placement(NOTE, into, reading), Mentions()
    notes: list[FoundRecord] = []
    incidental = ["day", "done"]  # a file's time may differ when it is imported again
    if file.path and file.path.is_dir():
        paths = _note_files(file.path, mentions)
        for at, path in enumerate(paths):
            if at % 100 == 0:
                yield Progress("Reading", at, len(paths))
            name, said = str(path.relative_to(file.path)), Remarks()
            try:
                inner = InputFile.at(path, file.encoding)
                found = _notes(inner, inner.text(said), name, placement)
            except SelfmodError as error:
                remarks.loss(f"Skipped {quoted(name)}. {error}")
                continue
            for topic, note in said.notes.items():
                remarks.note(f"{quoted(name)}: {note}", topic)
            if not found:
                mentions.add("Skipped {} with nothing in it", "file", name)
            notes += found
    else:
        _require_small_enough(len(file.content))
        notes = _notes(file, file.text(remarks), "", placement)
        if _day_in(file.name):  # a diary, which may say the same on another day
            incidental.remove("day")
    require_few_enough(len(notes))
    mentions.tell(remarks)
    return placement.table(notes, incidental)


def _note_files(folder: Path, mentions: Mentions) -> list[Path]:
    """The folder's files of notes, at any depth. No link is followed."""

    def refuse(error: OSError) -> None:
        raise SelfmodError(f"Cannot read {error.filename}: {error.strerror}.")

    paths, size, entries = [], 0, 0
    for parent, folders, files in os.walk(folder, onerror=refuse):
        for name in sorted([*folders, *files]):
            path, entries = Path(parent, name), entries + 1
            shown = str(path.relative_to(folder))
            if name.startswith("."):
                mentions.add("Skipped {} that is hidden", "entry", shown)
            elif path.is_symlink():
                mentions.add("Skipped {}", "link", shown)
            elif path.suffix.lower() in (*MARKDOWN, ".txt") and path.is_file():
                paths.append(path)
                size += path.stat().st_size
            elif not path.is_dir():
                mentions.add("Skipped {} of other kinds than text and Markdown", "file", shown)
            _require_small_enough(size)
            if len(paths) > MAX_FILES or entries > MAX_ENTRIES:
                raise SelfmodError(
                    f"It has more than {MAX_FILES:,} files of notes, or {MAX_ENTRIES:,} of any "
                    "kind, which is the limit. Import a folder within it."
                )
        folders[:] = sorted(name for name in folders if not name.startswith("."))
    return paths


def _require_small_enough(size: int) -> None:
    if size > MAX_NOTE_BYTES:
        raise SelfmodError(f"It has more than the limit of {MAX_NOTE_BYTES // 10**6} MB of notes.")


def _notes(file: InputFile, text: str, name: str, placement: Placement) -> list[FoundRecord]:
    """One file's notes. `name` is its path in the folder, or empty if it came alone."""
    text = re.sub(r"\r\n?", "\n", text).replace("\xa0", " ")
    stem = PurePath(name or file.name).with_suffix("").as_posix() if file.path else ""
    day = None
    if front := _FRONT_MATTER.match(text):
        stated = re.search(r"(?im)^(?:date|day|created):(.*)\n", front[1])
        day = _day_in(stated[1]) if stated else None
        is_placed = stated and day and placement.column("day") and len(stated[1].strip(" \"'")) < 11
        fields = front[1].replace(stated[0], "", 1) if stated and is_placed else front[1]
        # Below the body, where it does not stand between a title and its text.
        text = f"{text[front.end() :].rstrip()}\n\n{fields}"
    day = day or _day_in(PurePath(stem).name) or _day_changed(file)
    facts = None if name or front else facts_in(text)
    notes = []
    for words in sections_of(text, stem) if facts is None else facts:
        note = FoundRecord(words, implied={"day": day.isoformat()})
        box = re.search(r"(?:^|(?<=: ))\[([ xX])\] ", words) if facts else None
        if box and placement.column("done"):
            note.title = words.replace(box[0], "", 1)
            is_open = "[ ] " in words  # itself, or a step below it
            add_done(note, None if is_open else day, placement)
        notes.append(note)
    return notes


def _day_changed(file: InputFile) -> date:
    with suppress(OSError):  # an attached file may be gone by now
        if file.path:
            return date.fromtimestamp(file.path.stat().st_mtime)
    return date.today()


def _day_in(text: str) -> date | None:
    with suppress(ValueError):
        if found := _DAY.search(text):
            return date(int(found[1]), int(found[3]), int(found[4]))
    return None


def is_notes(text: str, into: Destination) -> bool:
    """Whether text that might be a table is notes, going by itself and by where it is to go."""
    lines = [line for line in text.splitlines()[:_SAMPLE] if line.strip()]
    item = into.shape.item
    if not lines or into.kind == "dict":
        return False
    names = [*into.fields, into.name, *_TEXT_NAMES, "value"]
    if any(matching(cell.strip(' "'), names) for cell in re.split(r"[\t;|,]", lines[0])):
        return False  # a header
    if not (_takes_notes(into) if item.kinds & MAPPINGS else item.kinds <= {"str"}):
        return False
    marked = sum(bool(re.match(r"#+\s\S|[-*+•]\s+\D", line)) for line in lines)
    if 2 * marked > len(lines):
        return True
    if item.kinds & MAPPINGS or into.name in _TEXT_NAMES:
        return not _has_columns(lines, may_be_spaced=False)
    is_sentence = len(lines[0].split()) > 4 and not lines[0].startswith('"')
    return (marked > 1 or is_sentence) and not _has_columns(lines, may_be_spaced=True)


def _has_columns(lines: list[str], may_be_spaced: bool) -> bool:
    """Whether several lines split into as many cells as one of short cells, such as a header.

    Prose has a space after each comma, and so have a few tables.
    """
    for delimiter in "\t;|,":
        with suppress(csv.Error):
            rows = list(csv.reader(lines, delimiter=delimiter))
            width, times = Counter(map(len, rows)).most_common(1)[0]
            is_usual = 2 * times > len(rows)
            width = width if is_usual else max(map(len, rows))
            first, *others = (row for row in rows if len(row) == width)
            is_short = sum(len(cell.split()) for cell in first) <= 3 * width
            is_spaced = any(cell[:1] == " " for cell in first)
            if (
                width > 1
                and others
                and is_short
                and (not is_spaced or (may_be_spaced and is_usual))
            ):
                return True
    return False


def _takes_notes(into: Destination) -> bool:
    """Whether its records are a text, and need nothing else but a day."""
    fields = into.shape.item.fields
    days = [name for name in fields if matching(name, _DAY_NAMES)]
    needed = [name for name in fields if name not in days and not fields[name].may_be_absent]
    return len(needed) == 1 and bool(matching(needed[0], _TEXT_NAMES))


def adapt_notes(
    table: Table, into: Destination, reading: Reading, remarks: Remarks
) -> Table | None:
    """A table of notes that lacks their day, or has other names for the two."""
    placement, fields = Placement(NOTE, into), into.shape.item.fields
    needed = [name for name, field in fields.items() if not field.may_be_absent]
    if not (into.shape.item.class_name and _takes_notes(into) and placement.column("day")):
        return None
    if all(matching(name, table.columns) for name in needed) or table.is_mapping:
        return None
    text = first_matching([*_TEXT_NAMES, "title"], table.columns)
    day = first_matching(_DAY_NAMES, table.columns)
    rows = text_rows(table) if text else None
    if not rows:
        return None
    dates, notes, has_days = ColumnDates(table, into, reading, remarks), [], True
    for at, row in enumerate(rows):
        stated = dates.read(row[day], day, at) if day else None
        has_days &= type(stated) is date
        if isinstance(stated, datetime) and stated.tzinfo:
            stated = wall_clock(stated, machine_zone())
        note = FoundRecord(row.pop(text), line=table.lines[at] if table.lines else 0)
        note.implied["day"] = (stated or date.today()).isoformat()[:10]
        for column, cell in row.items():
            if column != day or len(str(stated)) != 10:
                note.add("dated" if column == day else column.lower(), cell)
        if not stated:
            remarks.note("A note with no day in the file gets today's.")
        notes.append(note)
    return placement.table(notes, incidental=() if has_days else ("day",))
