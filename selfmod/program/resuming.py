"""Going on with the last `ask`'s transcript, so that the embedded model reads only the request.

A new snapshot would differ from the last one at the first changed fact, and the model would have to
read all that follows it. So `ask`s in a row are sent what the turns of one chat are. Where a new
snapshot is needed, the saved state still spares the model the part before that fact.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from selfmod.errors import SelfmodError
from selfmod.git.lock import uninterrupted
from selfmod.models.choose import is_embedded
from selfmod.program.assistant import ProgramAssistant
from selfmod.state.records import Records
from selfmod.storage import load_record, make_folder, save_record, write_private
from selfmod.turn.session import AnySession
from selfmod.turn.transcript import TranscriptText

if TYPE_CHECKING:
    from selfmod.models.embedded.model import EmbeddedModel

FORMAT = 1
KEPT = 3  # programs with a saved conversation, since the model's state takes hundreds of megabytes


@dataclass(frozen=True)
class _SavedTranscript:
    sources: str  # see `ProgramAssistant.resumable`
    text: TranscriptText


class SavedConversation:
    """A program's last transcript, and the model's state after reading it, in its cache."""

    def __init__(self, records: Records) -> None:
        self._records = records
        self.folder = records.cache / "conversation"
        self._file = self.folder / "transcript.json"
        self._claim = os.urandom(16)

    def may_hold(self, is_in: Callable[[str], bool]) -> bool:
        """Whether any of its text passes the test, or it has files that cannot be searched."""
        if saved := self._load():
            return any(map(is_in, (*saved.text.messages, *saved.text.unsent)))
        return any(file.name != "claim" for file in self.folder.glob("*"))

    def erase(self) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder)

    def resume(self, session: AnySession, assistant: ProgramAssistant) -> None:
        """Give the session the saved transcript, unless anything has happened since."""
        with assistant.subject.locked():
            self._records.make_cache()
            make_folder(self.folder)
            write_private(self.folder / "claim", self._claim)
        # A `forget` from here on deletes the claim. What was read before it has to be read again.
        session.start_afresh()
        session.catch_up()
        saved, new = self._load(), assistant.resumable()
        if saved and new and saved.sources == new[1]:
            new[0].resume(saved.text)

    def save(self, assistant: ProgramAssistant, model: "EmbeddedModel") -> None:
        """Replace what is saved, unless a `forget` or a later `ask` has overtaken this one.

        After a Ctrl-C midway, the server could write the state where its link had been.
        """
        with assistant.subject.locked(), uninterrupted():
            if (self.folder / "claim").read_bytes() != self._claim:
                return
            self.erase()
            if not (resumable := assistant.resumable()):
                return
            transcript, sources = resumable
            is_whole = False
            try:
                save_record(self._file, FORMAT, _SavedTranscript(sources, transcript.text()))
                is_whole = model.save_state(transcript.prompt(), self.folder)
            finally:
                if not is_whole:
                    self.erase()
        everyones = self._records.folder.parent.glob("*/cache/conversation")
        for old in sorted(everyones, key=os.path.getmtime, reverse=True)[KEPT:]:
            shutil.rmtree(old)

    def _load(self) -> _SavedTranscript | None:
        with suppress(SelfmodError, OSError):
            return load_record(self._file, FORMAT, _SavedTranscript)
        return None


@contextmanager
def resuming(session: AnySession) -> Iterator[None]:
    """Go on with the last conversation and save this one, given a program and an embedded model."""
    assistant, model = session.assistant, session.meter.model
    if not (isinstance(assistant, ProgramAssistant) and is_embedded(model.info.name)):
        yield
        return
    from selfmod.models.embedded.model import EmbeddedModel

    assert isinstance(model, EmbeddedModel)
    conversation = SavedConversation(assistant.subject.records)
    model.resumes_from = conversation.folder
    with suppress(SelfmodError, OSError):  # it is only a short cut
        conversation.resume(session, assistant)
    yield
    with suppress(SelfmodError, OSError):
        conversation.save(assistant, model)
