"""Commit messages. They are a stored format: see docs/formats.md."""

import re
from dataclasses import dataclass
from typing import Literal

from selfmod.text import inert, one_line, shorten

FORMAT = 1
Kind = Literal["new", "turn", "run", "hand-edit"]
_SUBJECT_LENGTH = 200


@dataclass(frozen=True)
class CommitMessage:
    kind: Kind
    request: str
    changes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    model: str = ""
    tool_call: str = ""
    tokens: tuple[int, int] | None = None

    def text(self) -> str:
        """Every line of other people's text has a prefix, so none can pass for a trailer."""
        subject = shorten(one_line(self.request), _SUBJECT_LENGTH) or "(empty request)"
        trailers = {
            "Format": str(FORMAT),
            "Kind": self.kind,
            "Model": self.model,
            "Tool-Call": self.tool_call,
            "Tokens": "{} in, {} out".format(*self.tokens) if self.tokens else "",
        }
        paragraphs = [
            [subject],
            [] if subject == self.request else [f"> {line}" for line in self.request.split("\n")],
            [line.replace("\n", " ") for line in self.changes],
            [f"Note: {one_line(note)}" for note in self.notes],
            [f"Selfmod-{key}: {one_line(value)}" for key, value in trailers.items() if value],
        ]
        return inert("\n\n".join("\n".join(lines) for lines in paragraphs if lines)) + "\n"


def without_trailers(body: str) -> str:
    return re.sub(r"(?:^|\n\n)Selfmod-Format: \d+(?:\nSelfmod-.*)*\s*\Z", "", body).strip()
