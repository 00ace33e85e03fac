"""What the verbs may reach in a workspace, for the assistant and for each subagent."""

import os
import re
from collections import Counter
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property, partial

from selfmod.check.calls import has_calls
from selfmod.check.markdown.document import Document
from selfmod.check.paths import covers
from selfmod.check.tree import MAX_BYTES, is_markdown
from selfmod.errors import BadReply
from selfmod.folder.calls import files_named, require_harmless
from selfmod.folder.draft import Clashes, FolderDraft
from selfmod.folder.undo import undo
from selfmod.folder.verbs import Verbs
from selfmod.folder.workspace.call_trust import words_of
from selfmod.folder.workspace.spec import Spec
from selfmod.folder.workspace.subagents import Subagents, SubagentTask
from selfmod.folder.workspace.subject import DATA, specs_with_calls
from selfmod.git.versions import LogEntry
from selfmod.models.local_only import MARK, is_local_only
from selfmod.program import verbs
from selfmod.program.verbs import NotYet, Verb
from selfmod.text import shorten
from selfmod.turn.events import Events

_TODAY = re.compile(r"\{today\}|YYYY-MM-DD")


class WorkspaceVerbs(Verbs):
    """The verbs of a subagent, which the assistant has too."""

    def __init__(self, subagents: Subagents, draft: FolderDraft) -> None:
        super().__init__(draft)
        self._subagents, self._stores = subagents, subagents.workspace.stores
        self._waiting: dict[SubagentTask, FolderDraft] = {}
        self._given = Counter[SubagentTask]()
        self._calls_reached, self._has_recalled = 0, False
        self.names["today"] = str(date.today())

    def table(self) -> dict[str, Verb]:
        return super().table() | {"recall": self.recall, "call": self.run_call}

    def real(self, written: str) -> str:
        return super().real(_TODAY.sub(str(date.today()), written))

    def readable(self, written: str) -> str:
        path = super().readable(written)
        if _is_hidden(path) and not (is_markdown(path) or self.draft.is_folder(path)):
            raise BadReply(f"{path} is hidden, and may hold secrets. It cannot be read.")
        return path

    def writable(self, written: str) -> str:
        path = super().readable(written)
        if _is_hidden(path) and not self._stores.is_working_memory(path):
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

    def read(self, path: str) -> str:
        text, real = super().read(path), self.real(path)
        is_own = self._subagents.calls and self._subagents.calls.spec.path == real
        if self._stores.is_instruction(real) and not is_own and has_calls(Document(real, text)):
            self._subagents.remarks.append(_only_by_delegating([real]))
        return text

    def recall(self, text: str) -> list[dict[str, object]]:
        """The passages that best match the text, in the files as the draft has them."""
        subagents, self._has_recalled = self._subagents, True
        tree, stays_local = (
            subagents.workspace.tree(self.draft),
            subagents.meter.model.info.stays_local,
        )
        found = subagents.tools.search.find(tree, text, with_local_only=stays_local)
        subagents.local_only.update(hit.file for hit in found.passages if hit.is_local_only)
        subagents.notices.extend(filter(None, [found.notice]))
        if found.unread:
            names = shorten(", ".join(found.unread), 300)
            subagents.remarks.append(
                f"Not searched, as unreadable or over {MAX_BYTES // 10**6} MB: {names!r}"
            )
        return [
            {"file": hit.file, "line": hit.line, "heading": hit.heading, "text": hit.text}
            | {"time": hit.time and hit.time.replace(tzinfo=None), "author": hit.author}
            for hit in found.passages
        ]

    def run_call(self, name: str, *args: str) -> str:
        """What one of the spec's commands prints. It runs at once, on the folder as it is saved."""
        subagents = self._subagents
        calls, budget = subagents.calls, subagents.budget
        if not (calls and budget and name in calls.spec.calls):
            raise BadReply(self._why_no_call(name))
        if self.is_waiting:  # whether it is reached may depend on those subagents
            raise NotYet
        command = calls.spec.calls[name]
        require_harmless(self.draft, command, args, self._require_data)
        self._require_saved([*command, *args])
        if subagents.local_only:
            _require_from_spec(calls.spec, args, min(subagents.local_only))
        for path in filter(self.is_local_only, files_named(self.draft.root, words_of(command))):
            subagents.show(path, MARK)  # the output may quote it without its mark
        budget.require()
        result = calls.make((name, *args), self._calls_reached, subagents.notices.append)
        self._calls_reached += 1
        subagents.show(f"The output of `{name}`", result.output or result.failure)
        if result.failure:
            raise BadReply(f"The call `{name}` failed. Go on without its output, and say so.")
        return result.output

    def _why_no_call(self, name: str) -> str:
        if (calls := self._subagents.calls) and calls.spec.calls:
            return f"This spec may call {', '.join(calls.spec.calls)}, and not {shorten(name, 80)}."
        specs = specs_with_calls(self._subagents.workspace.tree())
        if not specs:
            return "No spec has `calls`, so no command can be run here. Say so."
        return _only_by_delegating([path for path in specs if path in self.has_read] or specs)

    def _require_data(self, word: str) -> None:
        """Refuses a path that a command could read a secret from, or change with no approval."""
        path = self.readable(word)
        if not os.path.lexists(self.draft.root / path.partition("/")[0]):
            return  # such as Europe/Paris
        if self._stores.of(path) not in DATA or self.draft.is_folder(path):
            raise BadReply(f"A command may be given files of docs/ and memory/, and not {path}.")
        if self.is_local_only(path):
            raise BadReply(f"{path} is local-only, and a command could send it anywhere.")

    def _require_saved(self, words: list[str]) -> None:
        changed = {path for change in self.draft.changes() for path in change.paths}
        for path in changed.intersection(map(os.path.normpath, words)):
            raise BadReply(
                f"Your change to {path} is not saved until the turn ends, so a command would not "
                "see it. Give the command the text itself, or call it first."
            )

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
            and not (self._given or self._calls_reached or self._has_recalled)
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


def _only_by_delegating(specs: list[str]) -> str:
    code = " or ".join(f"delegate({path!r}, task)" for path in specs[:10])
    return f"Only a spec's own subagent can run its calls. To have that spec carried out: {code}"


def _require_from_spec(spec: Spec, arguments: tuple[str, ...], private: str) -> None:
    """Refuses any but the spec's own words, once a model has seen local-only text."""
    public = "" if is_local_only(spec.text) else spec.text
    if not all(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", public) for word in arguments):
        raise BadReply(
            f"You have seen {private}, which is local-only, and a command could send it anywhere. "
            "So a call may now have only arguments that the spec itself spells out."
        )


def _is_hidden(path: str) -> bool:
    return path != "." and any(part.startswith(".") for part in path.split("/"))
