"""A sweep's folder, opened."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.history.lock import claimed, exclusive
from selfmod.program.records import Records
from selfmod.sweep.decision import SCHEMA
from selfmod.sweep.records import RecordStore
from selfmod.sweep.settings import NAME, Settings, text_of
from selfmod.sweep.sources.choose import Source, choose_source
from selfmod.sweep.sources.interface import Reader, digest
from selfmod.sweep.tokens import TrackerTokens

PROMPT, POLICY = "prompts/review-prompt.md", "AGENTS.md"


class Sweep:
    """As its files were when it was opened. It keeps an `earlier` one's rate limits."""

    def __init__(self, root: Path, tokens: TrackerTokens, earlier: "Sweep | None" = None) -> None:
        self.root, self.tokens = root, tokens
        self.settings, self.shelf, self.records = (
            Settings.read(root),
            RecordStore(root),
            Records(root),
        )
        source, checkout = self.settings.source, self.settings.checkout
        # A folder from elsewhere must not choose where a token goes, or which files are read.
        pinned = self.records.read("sweep")
        if (pinned.get("source"), pinned.get("checkout")) != (source, checkout):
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
        return digest(self.instructions.split(), self.schema.split())

    def locked(self) -> AbstractContextManager[int]:
        """For changing records, the journal or the source."""
        return exclusive(self.root)

    @contextmanager
    def as_only_reviewer(self) -> Iterator[None]:
        with claimed(self.records.folder / "reviewing.lock") as is_ours:
            if not is_ours:
                raise SetupError(f"Another selfmod is already sweeping {self.root}.")
            yield
