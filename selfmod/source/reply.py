"""A model's reply, read into code, prose and directives."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from selfmod.errors import BadReply
from selfmod.source import fences, scan
from selfmod.source.toolcall import ToolCall

_DIRECTIVE = re.compile(
    rf"(?:^[ \t]*#*|(?<![ \t])[ \t]*#+)[ \t]*(?P<word>{fences.DIRECTIVE})[ \t]*:(?P<rest>[^\n]*)"
    rf"|{scan.STRING}|{scan.COMMENT}",
    re.DOTALL | re.MULTILINE,
)
_MORE_NOTE = re.compile(rf"\n[ \t]*#(?![ \t]*(?:{fences.DIRECTIVE})[ \t]*:)([^\n]*)")


@dataclass(frozen=True)
class Reply:
    code: str = ""
    prose: str = ""
    tool_call: ToolCall | None = None
    notes: tuple[str, ...] = ()
    declared: frozenset[str] = frozenset()
    instructions: tuple[str, ...] = ()
    dropped_instructions: tuple[str, ...] = ()
    looks: tuple[str, ...] = ()
    text: str = field(default="", compare=False, repr=False)  # as it came

    @property
    def words(self) -> tuple[str, ...]:
        """All that is meant for the person."""
        return tuple(filter(None, (self.prose, *self.notes)))

    @property
    def acts(self) -> bool:
        directives = self.tool_call, self.instructions, self.dropped_instructions
        return self.has_statements or any(directives)

    @property
    def has_statements(self) -> bool:
        return any(line.strip()[:1] not in ("", "#") for line in self.code.split("\n"))


def parse_reply(text: str, names: Collection[str] = (), program: str = "") -> Reply:
    """A directive that `program` already has as a comment stays a comment. Raises Unusable."""
    text = text.encode(errors="backslashreplace").decode().removeprefix("\ufeff")
    code, prose = fences.split(text.replace("\r\n", "\n").replace("\r", "\n"), names)
    code, found = _take_directives(code, program)
    calls = {re.sub(r"\s\s+# .*", "", call) for call in found["TOOL_CALL"]} - {"", "none", "None"}
    if len(calls) > 1:
        raise BadReply("A reply can have only one TOOL_CALL. Put the other work in statements.")
    reply = Reply(
        code=code,
        prose=prose,
        tool_call=ToolCall.parse(calls.pop()) if calls else None,
        notes=tuple(filter(None, found["HEY USER"])),
        declared=_declared(found["CHANGES"], names),
        instructions=tuple(filter(None, found["INSTRUCTION"])),
        dropped_instructions=tuple(filter(None, found["DROP INSTRUCTION"])),
        looks=tuple(filter(None, found["LOOK"])),
        text=text,
    )
    if reply == Reply():
        raise BadReply("The reply was empty.")
    return reply


def _declared(lines: list[str], names: Collection[str]) -> frozenset[str]:
    """Only a list of names counts. `added eggs to groceries` is a report, and declares nothing."""
    declared: set[str] = set()
    for line in lines:
        listed = re.sub(r"\(.*?\)|\[.*?\]|\.\w+|[`*]|\s[-\u2013\u2014#]\s.*|\.$", "", line)
        parts = [part.split() for part in re.split(r"[,;]|\band\b", listed)]
        if all(len(words) < 2 or all(word in names for word in words) for words in parts):
            declared.update(*parts)
    return frozenset(declared)


def _take_directives(code: str, program: str) -> tuple[str, defaultdict[str, list[str]]]:
    found: defaultdict[str, list[str]] = defaultdict(list)
    pieces, done = [], 0
    for match in _DIRECTIVE.finditer(code):
        if not match["word"] or match.start() < done or _is_restated(match, program):
            continue
        word, text, end = match["word"].upper(), match["rest"].strip(), match.end()
        alone = match.start() == scan.line_start(code, match.start())
        while word == "HEY USER" and alone and (more := _MORE_NOTE.match(code, end)):
            if _has_line(program, more[0]):
                break
            text, end = f"{text} {more[1].strip()}".strip(), more.end()
        found[word].append(text)
        pieces.append(code[done : match.start()])
        done = end + 1 if alone else end
    rest = "".join([*pieces, code[done:]]).strip("\n").rstrip()
    return rest + "\n" if rest else "", found


def _is_restated(match: re.Match[str], program: str) -> bool:
    """Only where the file is being restated around it: an edit's last lines are directives."""
    below = match.string[match.end() : match.end() + 2_000].split("\n")
    code_follows = any(line.strip()[:1] not in ("", "#") for line in below)
    return (code_follows or match["word"].upper() == "HEY USER") and _has_line(program, match[0])


def _has_line(program: str, line: str) -> bool:
    return f"{line.strip()}\n" in program or program.endswith(line.strip())
