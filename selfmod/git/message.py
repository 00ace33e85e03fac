"""Commit messages. They are a stored format: see docs/formats.md."""

import os
import re
from dataclasses import dataclass, field

from selfmod.text import inert, one_line, shorten

FORMAT = 1
FOREIGN = "git"  # the kind of a commit that selfmod did not make
_SUBJECT_LENGTH = 200
_TRAILERS = re.compile(r"(?:^|\n\n)(Selfmod-Format: \d+(?:\n[\w-]+: .*)*)\s*\Z")


def new_id() -> str:
    return os.urandom(6).hex()


def undone_by_subject(subject: str) -> tuple[str, str]:
    """What an undo takes back, and what it goes back to, where it was stored with no trailer."""
    found = re.match(r"(Undo|Go back to) version \d+ \(([0-9a-f]{7}), ", subject)
    if not found:
        return "", ""
    return (found[2], "") if found[1] == "Undo" else ("", found[2])


@dataclass(frozen=True)
class CommitMessage:
    """What a commit says of its version. `id` outlasts a `forget`, which changes the hash."""

    kind: str
    request: str
    changes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    model: str = ""
    tool_call: str = ""
    tokens: tuple[int, int] | None = None
    id: str = field(default_factory=new_id)
    absorbs: tuple[str, ...] = ()  # the ids of the versions that this one stands for
    files: str = ""  # what became of the files of a folder that git does not hold
    undoes: str = ""  # the id of a version, or the hash of one that has none
    restores: str = ""  # likewise, of the version that `undo --to` went back to
    imported: str = ""  # an import's record of its rows
    is_complete: bool = False  # `changes` gives every change whole
    is_local_only: bool = False  # its request is kept from a model on another machine

    @classmethod
    def parse(cls, text: str) -> "CommitMessage":
        """Read any commit's message. One that selfmod did not write has the kind FOREIGN."""
        found = _TRAILERS.search(text)
        subject, *lines = text[: found.start() if found else None].strip("\n").split("\n")
        lines = [line for line in lines if line]
        if not found:
            return cls(FOREIGN, subject, notes=tuple(lines), id="")
        trailers = dict(re.findall(r"^Selfmod-([\w-]+): (.*)", found[1], re.MULTILINE))
        quoted = [line[2:] for line in lines if line[0] == ">"]
        tokens = re.fullmatch(r"(\d{1,18}) in, (\d{1,18}) out", trailers.get("Tokens", ""))
        kind = trailers.get("Kind", FOREIGN)
        undoes, restores = trailers.get("Undoes", ""), trailers.get("Restores", "")
        if kind == "undo" and not (undoes or restores):
            undoes, restores = undone_by_subject(subject)
        return cls(
            kind=kind,
            request="\n".join(quoted) or subject,
            changes=tuple(line for line in lines if not line.startswith((">", "Note: "))),
            notes=tuple(line.removeprefix("Note: ") for line in lines if line.startswith("Note: ")),
            model=trailers.get("Model", ""),
            tool_call=trailers.get("Tool-Call", ""),
            tokens=(int(tokens[1]), int(tokens[2])) if tokens else None,
            id=trailers.get("Id", ""),
            absorbs=tuple(trailers.get("Absorbs", "").split()),
            files=trailers.get("Files", ""),
            undoes=undoes,
            restores=restores,
            imported=trailers.get("Import", ""),
            is_complete=trailers.get("Summary") == "complete",
            is_local_only=trailers.get("Local-Only") == "yes",
        )

    @property
    def subject(self) -> str:
        return shorten(one_line(self.request), _SUBJECT_LENGTH) or "(empty request)"

    @property
    def quoted(self) -> str:
        """The request as other messages name this version."""
        if self.is_local_only:
            return "a local-only request"
        return f'"{shorten(self.subject, 60)}"'

    def text(self) -> str:
        """The message for git. Other people's lines have a prefix, so none passes for a trailer."""
        subject = self.subject
        trailers = {
            "Format": str(FORMAT),
            "Kind": self.kind,
            "Model": self.model,
            "Tool-Call": self.tool_call,
            "Tokens": "{} in, {} out".format(*self.tokens) if self.tokens else "",
            "Id": self.id,
            "Absorbs": " ".join(self.absorbs),
            "Files": self.files,
            "Undoes": self.undoes,
            "Restores": self.restores,
            "Summary": "complete" if self.is_complete else "",
            "Local-Only": "yes" if self.is_local_only else "",
            "Import": self.imported,
        }
        paragraphs = [
            [subject],
            [] if subject == self.request else [f"> {line}" for line in self.request.split("\n")],
            [line.replace("\n", " ") for line in self.changes],
            [f"Note: {one_line(note)}" for note in self.notes],
            [f"Selfmod-{key}: {one_line(value)}" for key, value in trailers.items() if value],
        ]
        return inert("\n\n".join("\n".join(lines) for lines in paragraphs if lines)) + "\n"
