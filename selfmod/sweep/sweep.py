"""A sweep's folder: its settings, opening it, and laying it out."""

import json
import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, get_args

import msgspec

from selfmod.errors import SetupError
from selfmod.git.lock import claimed, exclusive
from selfmod.state.records import Records
from selfmod.sweep.protocol import SCHEMA
from selfmod.sweep.records import RecordStore, text_of
from selfmod.sweep.sources.choose import TrackerTokens, choose_source, program_of, spelled_out
from selfmod.sweep.sources.interface import Reader, Source, digest

NAME, PROMPT, POLICY = "sweep.toml", "prompts/review-prompt.md", "AGENTS.md"
README = "README.md"
FORMAT = 1
_LAYOUT = Path(__file__).with_name("layout")

_Text = Annotated[str, msgspec.Meta(description="text in quotes")]
_Texts = Annotated[tuple[str, ...], msgspec.Meta(description="a list of texts")]
_Count = Annotated[int, msgspec.Meta(description="a whole number, 0 or more", ge=0)]


@dataclass(frozen=True)
class Settings:
    """What sweep.toml says."""

    source: _Text = ""
    checkout: _Text = ""
    protected_labels: _Texts = ("security", "pinned", "keep-open")
    protected_authors: _Texts = ()
    max_closes: _Count = 10
    max_closes_a_day: _Count = 50
    reviews_per_minute: _Count = 0

    @classmethod
    def read(cls, root: Path) -> "Settings":
        if not (path := root / NAME).exists():
            raise SetupError(f"{root} has no {NAME}. Start with `selfmod sweep init`.")
        try:
            table = tomllib.loads(text_of(path))
        except tomllib.TOMLDecodeError as error:
            raise SetupError(f"{path} is not TOML: {error}.") from error
        if table.pop("format", FORMAT) != FORMAT:
            raise SetupError(f"{path} is in a format that this selfmod does not know. Upgrade it.")
        kinds = cls.__annotations__
        for key, value in table.items():
            if key not in kinds:
                raise SetupError(f"In {path}, `{key}` is none of {', '.join(kinds)}.")
            try:
                table[key] = msgspec.convert(value, kinds[key])
            except msgspec.ValidationError as error:
                wanted = get_args(kinds[key])[1].description
                raise SetupError(f"In {path}, `{key}` must be {wanted}.") from error
        return cls(**table)


@dataclass(frozen=True)
class _AcceptedSource:
    """The source and checkout as `init` set them on this computer, kept outside the folder."""

    source: str | None = None
    checkout: str | None = None


class Sweep:
    """A sweep's folder, as it was when it was opened. It keeps an `earlier` one's rate limits."""

    def __init__(self, root: Path, tokens: TrackerTokens, earlier: "Sweep | None" = None) -> None:
        self.root, self.tokens = root, tokens
        self.settings, self.records = Settings.read(root), RecordStore(root)
        self.state = Records(root)  # what is kept outside the folder
        source, checkout = self.settings.source, self.settings.checkout
        # A folder from elsewhere must not choose where a token goes, or which files are read.
        if self.state.load("sweep", _AcceptedSource) != _AcceptedSource(source, checkout):
            raise SetupError(
                f"The source or checkout in {root / NAME} was not set on this computer. "
                "To accept them, run `selfmod sweep init` again with --source and any --checkout."
            )
        earlier = earlier if earlier and earlier.settings.source == source else None
        self.source: Source = earlier.source if earlier else choose_source(source, tokens)
        self.reader: Reader = earlier.reader if earlier else self.source.reader()

    @cached_property
    def schema(self) -> str:
        return text_of(self.root / SCHEMA)

    @cached_property
    def instructions(self) -> str:
        return "\n\n".join(text_of(self.root / name).strip() for name in (PROMPT, POLICY))

    @cached_property
    def recipe(self) -> str:
        """A digest of the instructions and the schema. When it changes, every item is due."""
        return digest(self.instructions.split(), self.schema.split())

    def locked(self) -> AbstractContextManager[int]:
        """The lock for changing records, the journal or the source."""
        return exclusive(self.root)

    @contextmanager
    def as_only_reviewer(self) -> Iterator[None]:
        """Be the one process that reviews here, or raise SetupError."""
        with claimed(self.state.folder / "reviewing.lock") as is_ours:
            if not is_ours:
                raise SetupError(f"Another selfmod is already sweeping {self.root}.")
            yield


def lay_out(root: Path, written: str, checkout: str | None, tokens: TrackerTokens) -> list[str]:
    """Make the folder a sweep of that source, and return the files made. What is there stays."""
    source = spelled_out(written)
    reader = choose_source(source, tokens).reader()
    if source == f"folder:{root}":
        raise SetupError("The sweep's own files would be items. Give it a folder of its own.")
    if (program := program_of(source)) and (fault := reader.listing().fault):
        raise SetupError(fault)
    if checkout is None and program and program.stem == "program":
        checkout = str(program.parent)  # the rest of the program is the evidence
    checkout = os.path.realpath(os.path.expanduser(checkout)) if checkout else ""
    if checkout and not os.path.isdir(checkout):
        raise SetupError(f"There is no folder {checkout}.")
    records = RecordStore(root)
    has_records = records.names(records.open) or records.names(records.closed)
    if has_records and (old := Settings.read(root).source) != source:
        raise SetupError(f"Its records are of {old}. If that has moved, first mend {root / NAME}.")
    made = _copy_layout(root)
    text = text_of(root / NAME)
    for key, value in (("checkout", checkout), ("source", source)):
        line = f"{key} = {json.dumps(value, ensure_ascii=False)}"
        before, *after = re.split(rf"(?m)^{key}\s*=.*", text, maxsplit=1)
        text = f"{before}{line}{after[0]}" if after else f"{line}\n{text}"
    (root / NAME).write_text(text, encoding="utf-8")
    Records(root).save("sweep", _AcceptedSource(source, checkout))
    return made


def _copy_layout(root: Path) -> list[str]:
    made = []
    for name in ("items", "closed", "prompts"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for file in sorted(filter(Path.is_file, _LAYOUT.rglob("*"))):
        if not os.path.lexists(target := root / file.relative_to(_LAYOUT)):
            target.write_bytes(file.read_bytes())
            made.append(str(file.relative_to(_LAYOUT)))
    return made
