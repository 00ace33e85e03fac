"""A sweep's records: a Markdown file for each item, which is the truth and may be amended."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, get_args

import msgspec

from selfmod.check.markdown import front_matter
from selfmod.errors import SelfmodError, SetupError
from selfmod.folder.files import TextFile
from selfmod.models.local_only import is_local_only
from selfmod.storage import replace_file
from selfmod.sweep.sources.interface import digest
from selfmod.text import inert, one_line

FORMAT = 2
_KEPT_REVIEWS = 6
_LONGEST_REVIEW = 120_000  # bytes, so that six fit in a record
_LONGEST_ID = 250  # bytes
_Decision = Literal["", "keep_open", "proposed_close"]
_Confidence = Literal["", "high", "medium", "low"]
_CHOICES = {"decision": get_args(_Decision), "confidence": get_args(_Confidence)}
_TIMES = "reviewed", "active", "failed"
_MODELS_LINE = "    | "
_REVIEW = re.compile(r"(## Review at (?<=\n## Review at )\S+ *\n(?:\n|    \|.*\n)*)")
_NOT_NOTES = re.compile(r"^(?:## Notes *|    \|.*)\n", re.MULTILINE)
_REMARK = re.compile(r'#|\w+: (?:[\w:-]*|"(?:[^"\\]|\\.)*") +#')
_NOTES = "## Notes\n"
_LAST_LINE = "\n<!-- for the sweep: "
# The fields that a person has no use for. They are in the record's last line, as JSON.
_BOOKKEEPING = frozenset(
    {"active", "verdict", "version", "content", "thread", "notes", "recipe", "models"}
    | {"began", "commit", "names", "files", "patched", "local_only"}
)


class BrokenRecord(SelfmodError):
    """A record that cannot be used. It is reported, and left for a person to mend."""


@dataclass(frozen=True, slots=True)
class Head:
    """A record's fields, in the order in which it has them. docs/sweeper.md explains each field."""

    title: str = ""
    url: str = ""
    decision: _Decision = ""
    confidence: _Confidence = ""
    confirmed: bool = False
    hold: bool = False
    obstacle: str = ""
    reason: str = ""
    evidence: list[tuple[str, str]] = field(default_factory=list)  # each source with its quote
    comment: str = ""
    added: dict[str, Any] = field(default_factory=dict)
    patch: str = ""  # the command that applies it
    leans_on: dict[str, str] = field(default_factory=dict)
    reviewed: str = ""
    failed: str = ""
    error: str = ""
    active: str = ""
    verdict: str = ""
    version: str = ""
    content: str = ""
    thread: str = ""
    notes: str = ""
    recipe: str = ""
    models: list[str] = field(default_factory=list)
    began: float = 0  # the last review, in seconds since 1970
    commit: str = ""  # the checkout's, at that review
    names: list[str] = field(default_factory=list)  # the paths in the item and that review
    files: str = ""  # a digest of those files, as committed
    patched: bool = False  # the patch is that review's, not an earlier one's
    local_only: bool = False

    @property
    def seen_at(self) -> float:
        return self.began or seconds_of(self.reviewed)

    @property
    def verdict_mark(self) -> str:
        """A digest of the decision. It differs from `verdict` once a person has changed that."""
        return digest(self.decision, self.confidence, self.comment)


@dataclass(frozen=True)
class Record:
    """An item's record. `notes` are whatever a person wrote in it; `reviews` are newest first."""

    head: Head = field(default_factory=Head)
    notes: str = ""
    reviews: tuple[str, ...] = ()

    @property
    def notes_mark(self) -> str:
        return digest(self.notes.split()) if self.notes else ""

    def with_amendment_kept(self) -> "Record":
        """The record with a person's change to the decision as a note, which outlasts a review.

        To overrule a close is to put the item on hold.
        """
        head = self.head
        if not head.reviewed or head.verdict == head.verdict_mark:
            return self
        note = f"Set by hand: {head.decision}, {head.confidence}. {one_line(inert(head.comment))}"
        is_sure = (head.decision, head.confidence) == ("proposed_close", "high")
        head = replace(head, hold=head.hold or (head.confirmed and not is_sure))
        return Record(head, f"{self.notes}\n\n{note}".strip(), self.reviews)

    def text(self) -> str:
        fields = {**asdict(self.head), "format": FORMAT}
        lines = [
            f"{key}: {value if key in _CHOICES else _json(value)}"
            for key, value in fields.items()
            if key not in _BOOKKEEPING and (value or isinstance(value, bool))
        ]
        kept = {key: value for key, value in fields.items() if key in _BOOKKEEPING and value}
        last = _json(kept).replace(">", "\\u003e")
        notes = [self.notes + "\n"] * bool(self.notes)
        parts = ["\n".join(["---", *lines, "---\n"]), _NOTES, *notes, *self.reviews[:_KEPT_REVIEWS]]
        return "\n".join(parts) + f"{_LAST_LINE}{last} -->\n"

    @classmethod
    def parse(cls, text: str) -> "Record":
        """The record in a file's text. Raises ValueError."""
        text = text.lstrip() + "\n"
        if not (end := front_matter.end_of(text)):
            raise ValueError("it must start with front matter, between two lines of `---`")
        lines, body = text[:end].split("\n")[1:-1], text[end:]
        remarks = [line for line in lines if "#" in line and _REMARK.match(line)]
        body, kept = _without_last_line(body)
        parts = _REVIEW.split(body)
        reviews = tuple([review.rstrip() + "\n" for review in parts[1::2]])
        notes = "\n".join([*remarks, _NOT_NOTES.sub("", "".join(parts[::2]))]).strip()
        fields = kept | _fields(lines, text)
        if fields.get("format") == 1 and reviews:
            fields = _added_in_version_2(reviews[0]) | fields
        return cls(_head(fields), notes, reviews)


class RecordStore:
    """The records in items/ and closed/. Write to it only under the sweep's lock."""

    def __init__(self, root: Path) -> None:
        self.open, self.closed = root / "items", root / "closed"
        self._seen: dict[str, tuple[tuple[int, ...], Record]] = {}  # by path, with its file's state

    def names(self, folder: Path) -> set[str]:
        """The items that have a record in `open` or in `closed`."""
        listed = os.listdir(folder) if folder.is_dir() else []
        return {name[:-3] for name in listed if name.endswith(".md") and name[0] != "."}

    def read(self, item: str, is_closed: bool = False) -> Record | None:
        """The item's record, if it has one there. Raises BrokenRecord."""
        if len(os.fsencode(item)) > _LONGEST_ID:
            raise BrokenRecord(f"Its name is longer than {_LONGEST_ID} bytes. Shorten it.")
        path = f"{self.closed if is_closed else self.open}/{item}.md"
        try:
            state, record = _state_of(path), Record.parse(text_of(path))
            self._seen[path] = state, Record(record.head, record.notes)
            return record
        except ValueError as error:
            raise BrokenRecord(f"{path} is broken: {error}. Mend it, or remove it.") from error
        except SetupError as error:
            if os.path.lexists(path):
                raise BrokenRecord(str(error)) from error
            return None

    def read_without_reviews(self, item: str, is_closed: bool = False) -> Record | None:
        """Like `read`, but quick for a record that has not changed since it was last read."""
        path = f"{self.closed if is_closed else self.open}/{item}.md"
        if (seen := self._seen.get(path)) and seen[0] == _state_of(path):
            return seen[1]
        record = self.read(item, is_closed)
        return record and replace(record, reviews=())

    def patch(self, item: str) -> Path:
        """Where the patch of an open item is, if it has one."""
        return self.open / f"{item}.patch"

    def write_patch(self, item: str, content: bytes) -> None:
        self.open.mkdir(exist_ok=True)
        replace_file(self.patch(item), content, self.open / ".new")

    def write(self, item: str, record: Record) -> None:
        self.open.mkdir(exist_ok=True)
        replace_file(self.open / f"{item}.md", record.text().encode(), self.open / ".new")

    def move(self, item: str, to_closed: bool) -> None:
        source, target = (self.open, self.closed) if to_closed else (self.closed, self.open)
        target.mkdir(exist_ok=True)
        if (target / f"{item}.md").exists():
            raise BrokenRecord("It has a record in both items/ and closed/. Remove one.")
        if os.path.exists(patch := source / f"{item}.patch"):
            os.rename(patch, target / patch.name)
        os.rename(source / f"{item}.md", moved := target / f"{item}.md")
        if os.path.exists(target / patch.name):
            with suppress(ValueError, SetupError):  # a broken record is left as it is
                record = Record.parse(text_of(moved))
                start, found, end = record.head.patch.rpartition(f"/{source.name}/")
                head = replace(record.head, patch=f"{start}/{target.name}/{end}" if found else end)
                replace_file(moved, replace(record, head=head).text().encode(), target / ".new")


def review_section(moment: str, lines: Iterable[str]) -> str:
    """A review as a record holds it: set off, so that a model's words pass for nobody's notes."""
    text = "".join(f"{_MODELS_LINE}{line}\n" for line in inert("\n".join(lines)).split("\n"))
    if len(content := text.encode()) > _LONGEST_REVIEW:
        start = content[:_LONGEST_REVIEW].decode(errors="ignore").rstrip()
        text = f"{start}\n{_MODELS_LINE}[cut: too long]\n"
    return f"## Review at {moment}\n\n{text}"


def text_of(path: Path | str, most: int = 1_000_000) -> str:
    """The text of a file that a person may have saved, in any encoding. Raises SetupError."""
    try:
        with open(path, "rb") as stream:
            content = stream.read(min(os.fstat(stream.fileno()).st_size, most) + 1)
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from error
    if len(content) > most or (file := TextFile.of(content)) is None:
        raise SetupError(f"{path} must be text, of at most {most // 10**6} MB.")
    return file.text.replace("\r", "\n")


def moment_of(seconds: float) -> str:
    """A time as a record writes it."""
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def seconds_of(moment: str) -> float:
    """A record's time in seconds since 1970, or 0 if it is empty."""
    return datetime.fromisoformat(moment).timestamp() if moment else 0


def _json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if inert(text) == text else json.dumps(value)


def _state_of(path: str) -> tuple[int, ...]:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns
    return ()


def _without_last_line(body: str) -> tuple[str, dict[str, Any]]:
    """The body without the line of bookkeeping, which notes may follow, and that line's fields."""
    before, found, rest = body.rpartition(_LAST_LINE)
    if not found:
        return body, {}
    kept, _, after = rest.partition("-->")
    with suppress(ValueError, RecursionError):
        if isinstance(fields := json.loads(kept), dict):
            return f"{before}\n{after}", fields
    raise ValueError(f"its line `{_LAST_LINE.strip()} ...` is damaged, and may be deleted")


def _added_in_version_2(review: str) -> dict[str, Any]:
    """The fields that a record of version 1 has only in the lines of its last review."""
    summary, _, reason, *_ = [*review.split(f"\n{_MODELS_LINE}", 4)[1:], "", "", ""]
    return {
        "reason": reason.strip(),
        "obstacle": summary.partition(", but not confirmed: ")[2].strip(),
        "local_only": is_local_only(review),
    }


def _fields(lines: list[str], text: str) -> dict[str, Any]:
    """The front matter's fields. selfmod writes each as a word or JSON; slow YAML reads others."""
    pairs = [line.partition(": ") for line in lines]
    with suppress(ValueError, RecursionError):
        written = ",".join([f'"{value}"' if key in _CHOICES else value for key, _, value in pairs])
        fields = dict(zip([pair[0] for pair in pairs], json.loads(f"[{written}]"), strict=True))
        are_known = all(fields.get(key, "") in choices for key, choices in _CHOICES.items())
        if len(fields) == len(lines) and are_known:
            return fields
    keys = [line.partition(":")[0] for line in lines if line[:1].isalpha()]
    if len(set(keys)) < len(keys):
        raise ValueError(f"it has `{max(keys, key=keys.count)}` twice")
    if (read := front_matter.read(text)).fault:
        raise ValueError(f"at line {read.line}, {read.fault}")
    return {key: value for key, value in read.fields.items() if value is not None}


def _head(fields: dict[str, Any]) -> Head:
    """Raises ValueError, which names the field to mend."""
    if fields.pop("format", None) not in (1, FORMAT):
        raise ValueError(f"it lacks `format: {FORMAT}`, and may be from a newer selfmod")
    for key, value in fields.items():
        if key not in Head.__annotations__:
            raise ValueError(f"`{key}` is not a field; write it under Notes")
        # YAML makes a time or a number of what a person leaves without quotes.
        if key in _TIMES:
            fields[key] = str(value)
            seconds_of(fields[key])
        elif key == "leans_on" and isinstance(value, dict):
            fields[key] = {str(item): state for item, state in value.items()}
    try:
        return msgspec.convert(fields, Head)
    except msgspec.ValidationError as error:
        raise ValueError(_cure(str(error).rpartition("`$.")[2])) from error


def _cure(place: str) -> str:
    """What the field must be, given the place of msgspec's error, such as `evidence[0]`."""
    if place.startswith("evidence["):
        return "`evidence` must be a list of sources with their quotes"
    key = re.split(r"\W", place)[0]
    choices = ("true", "false") if key in ("confirmed", "hold") else _CHOICES.get(key, ())
    return f"`{key}` must be {' or '.join(filter(None, choices)) or 'as it was written'}"
