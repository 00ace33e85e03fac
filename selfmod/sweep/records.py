"""One Markdown file for each item. It is the truth, and a person may amend it."""

import json
import os
import re
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from selfmod.check.markdown import front_matter
from selfmod.errors import SelfmodError, SetupError
from selfmod.folder.files import TextFile
from selfmod.storage import replace_file
from selfmod.sweep.sources.interface import digest
from selfmod.text import inert, one_line

FORMAT = 1
KEPT_REVIEWS = 6
_LONGEST_ID = 250  # bytes
_CHOICES = {
    "decision": ("", "keep_open", "proposed_close"),
    "confidence": ("", "high", "medium", "low"),
}
_TIMES = "reviewed", "active", "failed"
_MODELS_LINE = "    | "
_REVIEW = re.compile(r"(## Review at (?<=\n## Review at )\S+ *\n(?:\n|    \|.*\n)*)")
_NOT_NOTES = re.compile(r"^(?:## Notes *|    \|.*)\n", re.MULTILINE)
_REMARK = re.compile(r'#|\w+: (?:[\w:-]*|"(?:[^"\\]|\\.)*") +#')
_NOTES = "## Notes\n"


class BrokenRecord(SelfmodError):
    pass


@dataclass(frozen=True, slots=True)
class Head:
    """A record's front matter. docs/sweeper.md explains each field."""

    title: str = ""
    url: str = ""
    decision: str = ""
    confidence: str = ""
    confirmed: bool = False
    hold: bool = False
    comment: str = ""
    reviewed: str = ""
    active: str = ""
    failed: str = ""
    verdict: str = ""
    version: str = ""
    content: str = ""
    thread: str = ""
    notes: str = ""
    recipe: str = ""
    models: list[str] = field(default_factory=list)
    leans_on: dict[str, str] = field(default_factory=dict)
    evidence: list[list[str]] = field(default_factory=list)

    @property
    def verdict_mark(self) -> str:
        """It differs from `verdict` once a person has changed one of these."""
        return digest(self.decision, self.confidence, self.comment)


_KINDS = {name: type(value) for name, value in asdict(Head()).items()}


@dataclass(frozen=True)
class Record:
    """`notes` are whatever a person wrote, anywhere in it. `reviews` are newest first."""

    head: Head = field(default_factory=Head)
    notes: str = ""
    reviews: tuple[str, ...] = ()

    @property
    def notes_mark(self) -> str:
        return digest(self.notes.split()) if self.notes else ""

    def with_amendment_kept(self) -> "Record":
        """Before a review replaces the verdict. To overrule a close is to put the item on hold."""
        head = self.head
        if not head.reviewed or head.verdict == head.verdict_mark:
            return self
        note = f"Set by hand: {head.decision}, {head.confidence}. {one_line(inert(head.comment))}"
        is_sure = (head.decision, head.confidence) == ("proposed_close", "high")
        head = replace(head, hold=head.hold or (head.confirmed and not is_sure))
        return Record(head, f"{self.notes}\n\n{note}".strip(), self.reviews)

    def text(self) -> str:
        fields = {"format": FORMAT, **asdict(self.head)}
        lines = [
            f"{key}: {value if key in _CHOICES else _json(value)}"
            for key, value in fields.items()
            if value or isinstance(value, bool)
        ]
        notes = [self.notes + "\n"] * bool(self.notes)
        parts = ["\n".join(["---", *lines, "---\n"]), _NOTES, *notes, *self.reviews[:KEPT_REVIEWS]]
        return "\n".join(parts)

    @classmethod
    def parse(cls, text: str) -> "Record":
        """Raises ValueError."""
        text = text.lstrip() + "\n"
        if not (end := front_matter.end_of(text)):
            raise ValueError("it must start with front matter, between two lines of `---`")
        lines, body = text[:end].split("\n")[1:-1], text[end:]
        remarks = [line for line in lines if "#" in line and _REMARK.match(line)]
        parts = _REVIEW.split(body)
        reviews = tuple([each.rstrip() + "\n" for each in parts[1::2]])
        notes = "\n".join([*remarks, _NOT_NOTES.sub("", "".join(parts[::2]))]).strip()
        return cls(_head(_fields(lines, text)), notes, reviews)


def review_section(moment: str, lines: Iterable[str]) -> str:
    """Set off, so that a model's words are shown as they are, and pass for nobody's notes."""
    text = "\n".join(line for line in inert("\n".join(lines)).split("\n") if line.strip())
    return f"## Review at {moment}\n\n{textwrap.indent(text, _MODELS_LINE)}\n"


def moment_of(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def seconds_of(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp() if moment else 0


def _json(value: object) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if inert(text) == text else json.dumps(value)


def _fields(lines: list[str], text: str) -> dict[str, Any]:
    """As it was written, each value is a word or JSON. YAML, which is slow, reads any other."""
    pairs = [line.partition(": ") for line in lines]
    with suppress(ValueError, RecursionError):
        written = ",".join([f'"{v}"' if key in _CHOICES else v for key, _, v in pairs])
        fields = dict(zip([pair[0] for pair in pairs], json.loads(f"[{written}]"), strict=True))
        if len(fields) == len(lines) and all(fields.get(k, "") in v for k, v in _CHOICES.items()):
            return fields
    keys = [line.partition(":")[0] for line in lines if line[:1].isalpha()]
    if len(set(keys)) < len(keys):
        raise ValueError(f"it has `{max(keys, key=keys.count)}` twice")
    if (read := front_matter.read(text)).fault:
        raise ValueError(f"at line {read.line}, {read.fault}")
    return {key: value for key, value in read.fields.items() if value is not None}


def _head(fields: dict[str, Any]) -> Head:
    if fields.pop("format", None) != FORMAT:
        raise ValueError(f"it lacks `format: {FORMAT}`, and may be from a newer selfmod")
    for key, value in fields.items():
        if key not in _KINDS:
            raise ValueError(f"`{key}` is not a field; write it under Notes")
        if key in _TIMES:
            seconds_of(value := str(value))
            fields[key] = value
        if type(value) is not _KINDS[key] or (key in _CHOICES and value not in _CHOICES[key]):
            choices = _CHOICES.get(key, ("", "true", "false") if _KINDS[key] is bool else ())
            raise ValueError(f"`{key}` must be {' or '.join(choices[1:]) or 'as it was written'}")
    head = Head(**fields)
    for each in head.evidence:
        if not isinstance(each, list) or [*map(type, each)] != [str, str]:
            raise ValueError("`evidence` must be a list of sources with their quotes")
    return head


class RecordStore:
    """items/ and closed/. Write to it only under the sweep's lock."""

    def __init__(self, root: Path) -> None:
        self.open, self.closed = root / "items", root / "closed"

    def names(self, folder: Path) -> set[str]:
        listed = os.listdir(folder) if folder.is_dir() else []
        return {each[:-3] for each in listed if each.endswith(".md") and each[0] != "."}

    def read(self, item: str, is_closed: bool = False) -> Record | None:
        if len(os.fsencode(item)) > _LONGEST_ID:
            raise BrokenRecord(f"Its name is longer than {_LONGEST_ID} bytes. Shorten it.")
        path = f"{self.closed if is_closed else self.open}/{item}.md"
        try:
            return Record.parse(text_of(path))
        except ValueError as error:
            raise BrokenRecord(f"{path} is broken: {error}. Mend it, or remove it.") from error
        except SetupError as error:
            if os.path.lexists(path):
                raise BrokenRecord(str(error)) from error
            return None

    def write(self, item: str, record: Record) -> None:
        self.open.mkdir(exist_ok=True)
        replace_file(self.open / f"{item}.md", record.text().encode(), self.open / ".new")

    def move(self, item: str, to_closed: bool) -> None:
        source, target = (self.open, self.closed) if to_closed else (self.closed, self.open)
        target.mkdir(exist_ok=True)
        if (target / f"{item}.md").exists():
            raise BrokenRecord("It has a record in both items/ and closed/. Remove one.")
        os.rename(source / f"{item}.md", target / f"{item}.md")


def text_of(path: Path | str, most: int = 1_000_000) -> str:
    """Of a file that a person may have saved."""
    try:
        with open(path, "rb") as stream:
            content = stream.read(min(os.fstat(stream.fileno()).st_size, most) + 1)
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from error
    if len(content) > most or (file := TextFile.of(content)) is None:
        raise SetupError(f"{path} must be text, of at most {most // 10**6} MB.")
    return file.text.replace("\r", "\n")
