"""What the verbs may reach in a workspace, for the assistant and for each subagent."""

import re
from collections import Counter
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property, partial

from selfmod.check.paths import covers
from selfmod.check.tree import is_markdown
from selfmod.errors import BadReply
from selfmod.folder.draft import Clashes, FolderDraft
from selfmod.folder.undo import undo
from selfmod.folder.verbs import Verbs
from selfmod.folder.workspace.subagents import Subagents, SubagentTask
from selfmod.folder.workspace.subject import DATA
from selfmod.git.versions import LogEntry
from selfmod.models.local_only import MARK
from selfmod.program import verbs
from selfmod.program.verbs import NotYet, Verb
from selfmod.turn.events import Events

_TODAY = re.compile(r"\{today\}|YYYY-MM-DD")


class WorkspaceVerbs(Verbs):
    """The verbs of a subagent, which the assistant has too."""

    def __init__(self, subagents: Subagents, draft: FolderDraft) -> None:
        super().__init__(draft)
        self._subagents, self._stores = subagents, subagents.workspace.stores
        self._waiting: dict[SubagentTask, FolderDraft] = {}
        self._given = Counter[SubagentTask]()
        self.names["today"] = str(date.today())

    def real(self, written: str) -> str:
        return super().real(_TODAY.sub(str(date.today()), written))

    def readable(self, written: str) -> str:
        path = super().readable(written)
        if _is_hidden(path) and not (is_markdown(path) or self.draft.is_folder(path)):
            raise BadReply(f"{path} is hidden, and may hold secrets. It cannot be read.")
        return path

    def writable(self, written: str) -> str:
        path = super().readable(written)
        if _is_hidden(path):
            raise BadReply(f"{path} is hidden, and only a person may change it.")
        for spec in self._subagents.callers:
            if not covers(spec.modifies, path, date.today()):
                allowed = ", ".join(spec.modifies) or "nothing"
                raise BadReply(f"{spec.path} may modify only {allowed}, and not {path}.")
        return path

    def text_of(self, path: str) -> str:
        text = super().text_of(path)
        self._subagents.show(path, text)
        return text

    def write(self, path: str, text: str) -> None:
        self._require_may_show_losses(path)
        super().write(path, text)

    def remove(self, path: str) -> None:
        self._require_may_show_losses(path)
        super().remove(path)

    def _require_may_show_losses(self, written: str) -> None:
        """Treats the file as read, since a change's summary shows the model its lost lines."""
        if self.is_local_only(path := self.writable(written)):
            self.text_of(path)

    def is_guarded(self, path: str) -> bool:
        """Only data is guarded: a person sees every line that instructions lose."""
        return self._stores.of(path) in DATA

    @property
    def has_read_only_instructions(self) -> bool:
        return (
            bool(self.has_read)
            and not self._given
            and all(map(self._stores.is_instruction, self.has_read))
        )

    def delegate(self, spec: str, task: str) -> str:
        """A subagent's result. Until it has run, this raises NotYet and `is_waiting` is true."""
        first = self._subagents.job(self.readable(spec), task)
        job = replace(first, repeat=self._given[first])
        self._given[first] += 1
        if job not in self._subagents.finished:
            self._subagents.require_room()
            self._waiting.setdefault(job, self.draft.fork())
            raise NotYet
        finished = self._subagents.finished[job]
        if finished.failure:
            raise BadReply(f"{job.spec.path} failed, and its work was dropped. {finished.failure}")
        self._take(job)
        return finished.result

    def _take(self, job: SubagentTask) -> None:
        """Adds a subagent's work to the draft: all of it, or none."""
        actions, trial = self._subagents.finished[job].actions, self.draft.fork()
        try:
            for action in actions:
                trial.redo(action)
        except BadReply as error:
            cure = " Let each write a file of its own, or append." * isinstance(error, Clashes)
            raise BadReply(f"{job.spec.path} would overwrite other work. {error}{cure}") from error
        for action in actions:
            self.draft.redo(action)

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def finish(self) -> None:
        """Forgets the results: a later step that delegates the same task means it anew."""
        self._subagents.finished.clear()

    def wait(self) -> Events[None]:
        yield from self._subagents.run(self._waiting)


class AssistantVerbs(WorkspaceVerbs):
    """Adds the verbs that no subagent has: `history`, `undo` and `when`."""

    def __init__(self, subagents: Subagents, now: datetime, draft: FolderDraft) -> None:
        super().__init__(subagents, draft)
        self._now = now

    def table(self) -> dict[str, Verb]:
        return super().table() | {
            "history": partial(
                verbs.history, self._subagents.workspace.history, self._summary, self._now
            ),
            "undo": self.undo,
            "when": partial(verbs.when, self._now),
        }

    def _summary(self, entry: LogEntry) -> tuple[str, ...] | None:
        """What `history` tells of a version. None if it is local-only and the model is not."""
        summary = entry.message.request, *entry.message.changes
        private = [path for path in self._ever_local_only if path in "\n".join(summary)]
        if entry.message.is_local_only:
            private.append(f"version {entry.number}")
        if private:
            if not self._subagents.meter.model.info.stays_local:
                return None
            self._subagents.local_only.update(private)
        return summary

    @cached_property
    def _ever_local_only(self) -> set[str]:
        return self._subagents.workspace.ever_local_only()

    def undo(self, version: str | None = None) -> None:
        if version is None and self.draft.actions and not self.draft.undoes:
            raise BadReply(verbs.UNDO_AFTER_CHANGES)
        with verbs.model_at_fault():
            proposal = undo(self._subagents.workspace, version)
        if not proposal.actions:
            raise BadReply(" ".join(proposal.notes))
        if proposal.origin.undoes == self.draft.undone[0]:
            raise BadReply("This turn has undone that version already. Give another's number.")
        for path in (path for file in proposal.changes.files for path in file.paths):
            if self.writable(path) in self._ever_local_only:
                self._subagents.show(path, MARK)
        trial = self.draft.copy()
        for draft in (trial, self.draft):  # all of it, or none
            for action in proposal.actions:
                draft.redo(action)
        self.draft.undone = proposal.origin.undoes, len(proposal.actions)


def _is_hidden(path: str) -> bool:
    return path != "." and any(part.startswith(".") for part in path.split("/"))
