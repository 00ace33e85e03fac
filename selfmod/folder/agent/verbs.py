"""What the verbs may reach for an agent: its own folder, and what its manifest names."""

import os
import re
from datetime import date
from itertools import count
from pathlib import Path

from selfmod import paths
from selfmod.errors import BadReply, SetupError
from selfmod.folder.agent.manifest import PROGRAM, Manifest, owner_of
from selfmod.folder.calls import LONGEST_WORD, require_harmless
from selfmod.folder.draft import FolderDraft
from selfmod.folder.files import joined
from selfmod.folder.verbs import LONGEST_NAME, Verbs, require_plain_name
from selfmod.models.interface import ModelInfo
from selfmod.models.local_only import admit
from selfmod.program.verbs import Verb
from selfmod.text import folded, shorten
from selfmod.turn.changes import Action

MAX_EFFECTS = 20  # for one file
_NUMBERED = re.compile(r" \(\d{1,6}\)$")
_INSTRUCTIONS = re.compile(r"/(program\.(py|md|go)|(agents|claude|skill)\.md|crontab)$", re.I)


class AgentVerbs(Verbs):
    """The verbs that handle one file, held to the agent's manifest.

    `model` is the one that will see what is read, if any will. `local_only` has the marked files
    that the statements may draw on, and grows as they read.
    """

    def __init__(
        self,
        draft: FolderDraft,
        manifest: Manifest,
        file: str,
        model: ModelInfo | None,
        local_only: set[str],
    ) -> None:
        super().__init__(draft)
        self._manifest, self._model, self._local_only = manifest, model, local_only
        self.names |= {"FILE": file, "today": str(date.today())}

    def table(self) -> dict[str, Verb]:
        return {name: verb for name, verb in super().table().items() if name != "delegate"}

    def _absolute(self, path: str) -> Path:
        return joined(self.draft.root, path)

    def _is_own(self, path: str) -> bool:
        return owner_of(self._absolute(path) / "_") == self.draft.root

    def readable(self, written: str) -> str:
        path = super().readable(written)
        if not self._is_own(path):
            raise BadReply(f"{written} belongs to another agent, and is out of reach.")
        _require_visible(path)
        return path

    def writable(self, written: str) -> str:
        path = self.readable(written)
        if self._manifest.is_equipment(path) or path.lower() == PROGRAM:
            raise BadReply(f"{path} is a part of this agent, and only a person may change it.")
        return path

    def text_of(self, path: str) -> str:
        text = super().text_of(path)
        admit(self._local_only, path, text, self._model)
        return text

    def write(self, path: str, text: str) -> None:
        if path.endswith("/") or self.draft.is_folder(self.real(path)):
            raise BadReply(f"{path} is a folder. To put the file there: move(FILE, {path!r})")
        if not self._is_own(self.real(path)):
            self._record(Action("write", (self.destination("", path), text)))
        elif self.draft.is_file(path := self._target(path)):
            raise BadReply(f"{path} exists, and is never overwritten. Use append, or a new name.")
        else:
            self._record(Action("write", (path, text)))

    def move(self, path: str, to: str) -> None:
        is_target = self._absolute(self.real(to)) in self._manifest.send_to.values()
        super().move(path, f"{to}/" if is_target else to)

    def real(self, written: str) -> str:
        is_home = written.startswith("~/") and not os.path.lexists(self.draft.root / "~")
        return super().real(os.path.expanduser(written) if is_home else written)

    def destination(self, source: str, written: str) -> str:
        """Where a file may be put. A name that is taken gets a number."""
        path = self.real(written)
        if self._is_own(path):
            self.writable(path)
        else:
            self._require_may_send_to(self._absolute(path))
        require_plain_name(self.draft, path, source)
        return path if path == source else free_name(self.draft, path)

    def _require_may_send_to(self, path: Path) -> None:
        owner = owner_of(path)
        targets = [
            target
            for target in self._manifest.send_to.values()
            if target in path.parents and (owner is None or target not in owner.parents)
        ]
        if not targets:
            allowed = ", ".join(self._manifest.send_to) or "no other folder"
            raise BadReply(f"That is out of reach. This agent may send files to {allowed}.")
        if not targets[0].is_dir():
            raise SetupError(f"Its target {targets[0]} is missing. Make that folder.")
        _require_visible(str(path.relative_to(targets[0])))
        own = paths.data_folder(), paths.config_file().parent, Path(paths.__file__).parent
        # Folded, because a folder that is yet to be made has no spelling on disk.
        starts = tuple(folded(f"{paths.real_path(folder)}/") for folder in own)
        is_selfmods = folded(str(path)).startswith(starts)
        is_among_runs = owner is not None and paths.real_path(paths.runs_folder()) in path.parents
        is_spec = any(
            parent.name.lower() == "operations" and (parent / "README.md").exists()
            for parent in path.parents
        )
        if _INSTRUCTIONS.search(str(path)) or is_spec or (is_selfmods and not is_among_runs):
            raise BadReply(f"No agent may put {path.name} there.")

    def ask(self, program: str, request: str) -> None:
        if program not in self._manifest.ask:
            allowed = ", ".join(self._manifest.ask) or "no program"
            raise BadReply(f"This agent may ask {allowed}, and not {shorten(program, 80)}.")
        if not request.strip():
            raise BadReply("The request is empty. The program sees nothing but the request.")
        # The files go with the request, which may be made after a restart with another model.
        self._effect(Action("ask", (program, request.strip(), *sorted(self._local_only))))

    def call(self, name: str, *args: str) -> None:
        if name not in self._manifest.calls:
            allowed = ", ".join(self._manifest.calls) or "nothing"
            raise BadReply(f"This agent may call {allowed}, and not {shorten(name, 80)}.")
        require_harmless(self.draft, self._manifest.calls[name], args, self._require_own_file)
        self._effect(Action("call", (name, *args)))

    def _require_own_file(self, word: str) -> None:
        if self.real(word) not in self.draft.files and self.writable(word) == ".":
            raise BadReply("A command is given files, and not the whole folder.")

    def _effect(self, action: Action) -> None:
        if len(self.draft.effects) >= MAX_EFFECTS:
            raise BadReply(f"One file may lead to {MAX_EFFECTS} requests and calls at most.")
        if max(map(len, action.arguments)) > LONGEST_WORD:
            raise BadReply(f"Keep it within {LONGEST_WORD:,} characters.")
        self._record(action)


def free_name(draft: FolderDraft, path: str) -> str:
    """The path, with a number if it is taken."""

    def is_taken(name: str) -> bool:
        return draft.is_file(name) or os.path.lexists(joined(draft.root, name))

    if not is_taken(path):
        return path
    folder, name = os.path.split(path)
    stem, suffix = os.path.splitext(name)
    stem = _NUMBERED.sub("", stem)
    while stem and len(os.fsencode(f"{stem} (000000){suffix}")) > LONGEST_NAME:
        stem = stem[:-1]
    numbered = (os.path.join(folder, f"{stem} ({number}){suffix}") for number in count(2))
    return next(free for free in numbered if not is_taken(free))


def _require_visible(path: str) -> None:
    if path != "." and any(part.startswith(".") for part in path.split("/")):
        raise BadReply(f"{path} is hidden, and out of reach.")
