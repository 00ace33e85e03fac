"""A model's reply, read into a whole file, prose and directives."""

import re
from collections import defaultdict
from collections.abc import Collection

from selfmod.errors import Unusable
from selfmod.languages.interface import Language
from selfmod.source.fences import without_reasoning
from selfmod.source.reply import Reply
from selfmod.source.toolcall import ToolCall

_DIRECTIVE = re.compile(r"(?://\s*|#+ )?(TOOL_CALL|HEY USER|CHANGES)\s*:(.*)")
_FENCE = re.compile(r"^(`{3,}|~{3,})[ \t]*(\w*)[ \t]*$", re.MULTILINE)


def read_reply(language: Language, text: str, program: str, names: Collection[str]) -> Reply:
    text = text.encode(errors="backslashreplace").decode().removeprefix("\ufeff")
    text = without_reasoning(text.replace("\r\n", "\n"))
    found: defaultdict[str, list[str]] = defaultdict(list)
    if fenced := _fenced(language, text, program):
        file, prose = (_take_directives(language, part, program, found) for part in fenced)
    else:
        text = _take_directives(language, text, program, found)
        start, end = language.file_in(text, program) or (0, 0)
        file, prose = text[start:end], text[:start] + text[end:]
    if len(set(found["TOOL_CALL"])) > 1:
        raise Unusable("A reply can have only one TOOL_CALL.")
    reply = Reply(
        code=file.strip("\n").rstrip() + "\n" if file.strip() else "",
        prose=prose.strip(),
        tool_call=next((ToolCall.parse(each) for each in found["TOOL_CALL"] if each), None),
        notes=tuple(filter(None, found["HEY USER"])),
        declared=_declared(found["CHANGES"], names),
    )
    if reply == Reply():
        raise Unusable("The reply was empty.")
    return reply


def _fenced(language: Language, text: str, program: str) -> tuple[str, str] | None:
    """Up to the last fence of its kind, since the file may hold fences of its own."""
    fences = list(_FENCE.finditer(text))
    if not fences or language.file_in(text[: fences[0].start()], program):
        return None
    opening = fences[0]
    closing = next(
        (each for each in reversed(fences[1:]) if each.groups() == (opening[1], "")), None
    )
    if closing is None:
        raise Unusable("The reply is incomplete: its code fence is not closed.")
    inside = text[opening.end() : closing.start()]
    if not language.file_in(inside, program):
        return None
    return inside, text[: opening.start()] + text[closing.end() :]


def _take_directives(
    language: Language, text: str, program: str, found: defaultdict[str, list[str]]
) -> str:
    """A line that the program already has stays. In Go, a note goes on in the comments below it."""
    known = set(map(str.strip, program.split("\n")))
    pieces, done, is_in_note = [], 0, False
    for start, end in language.asides(text):
        line = text[start:end].strip()
        directive = _DIRECTIVE.fullmatch(line)
        goes_on = is_in_note and line.startswith("//") and not text[done:start].strip(" \t")
        if line in known or not (directive or goes_on):
            is_in_note = False
            continue
        if directive:
            found[directive[1]].append(directive[2].strip())
            is_in_note = directive[1] == "HEY USER"
        else:
            found["HEY USER"][-1] += f" {line.lstrip('/ ')}"
        before = text[done:start].rstrip(" \t")
        pieces.append(before)
        done = end + (before[-1:] in ("", "\n"))
    return "".join([*pieces, text[done:]])


def _declared(lines: list[str], names: Collection[str]) -> frozenset[str]:
    """A name may hold spaces and commas, so each is looked for between commas."""
    listed = re.sub(r"(?i)#+ |DATA:\s*|[`*]|\.$", "", ",".join(lines))
    return frozenset(
        name
        for name in (*names, "instructions", "comments")
        if re.search(rf"(^|,)\s*{re.escape(name)}\s*(,|$)", listed, re.IGNORECASE)
    )
