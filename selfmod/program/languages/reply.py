"""A model's reply, read into a whole file, prose and directives."""

import re
from collections import defaultdict
from collections.abc import Collection

from selfmod.errors import BadReply
from selfmod.program.languages.interface import WITHIN, Language
from selfmod.source.reply import Reply, without_reasoning
from selfmod.source.syntax.commands import ToolCall

_DIRECTIVE = re.compile(r"(?://\s*|#+ )?(TOOL_CALL|HEY USER|CHANGES)\s*:(.*)")
_FENCE = re.compile(r"^(`{3,}|~{3,})[ \t]*(\w*)[ \t]*$", re.MULTILINE)
_SHOWN = re.compile(
    r"(`{3,})(?!(?:markdown|md|go|golang)\b)\w+[ \t]*\n.*?^\1[ \t]*$",
    re.MULTILINE | re.DOTALL | re.IGNORECASE,
)


def read_reply(language: Language, text: str, program: str, names: Collection[str]) -> Reply:
    text = text.encode(errors="backslashreplace").decode().removeprefix("\ufeff")
    text = without_reasoning(text.replace("\r\n", "\n"))
    found: defaultdict[str, list[str]] = defaultdict(list)
    shown = ""
    while (first := _FENCE.search(text)) and (example := _SHOWN.match(text, first.start())):
        if language.file_in(text[: first.start()], program):
            break
        shown, text = shown + text[: example.end()], text[example.end() :]
    if fenced := _fenced(language, text, program):
        file, prose = (_take_directives(language, part, program, names, found) for part in fenced)
    else:
        text = _take_directives(language, text, program, names, found)
        start, end = language.file_in(text, program) or (0, 0)
        file, prose = text[start:end], text[:start] + text[end:]
    if len(set(found["TOOL_CALL"])) > 1:
        raise BadReply("A reply can have only one TOOL_CALL.")
    reply = Reply(
        code=file.strip("\n").rstrip() + "\n" if file.strip() else "",
        prose="" if _DIRECTIVE.fullmatch(prose.strip()) else (shown + prose).strip(),
        tool_call=next((ToolCall.parse(each) for each in found["TOOL_CALL"] if each), None),
        notes=tuple(filter(None, found["HEY USER"])),
        declared=_declared(found["CHANGES"], names),
    )
    if reply == Reply():
        raise BadReply("The reply was empty.")
    return reply


def _fenced(language: Language, text: str, program: str) -> tuple[str, str] | None:
    fences = list(_FENCE.finditer(text))
    if not fences or language.file_in(text[: fences[0].start()], program):
        return None
    opening, closing = fences[0], _closing(fences, program)
    if closing is None:
        raise BadReply("The reply is incomplete: its code fence is not closed.")
    inside = text[opening.end() : closing.start()]
    if not language.file_in(inside, program):
        return None
    return inside, text[: opening.start()] + text[closing.end() :]


def _closing(fences: list[re.Match[str]], program: str) -> re.Match[str] | None:
    """The file may hold fences of its own, and another block may follow it."""
    mark = fences[0][1]
    alike = [each for each in fences[1:] if each[1] == mark]
    its_own = sum(each[1] == mark for each in _FENCE.finditer(program))
    for at, fence in enumerate(alike):
        below = fence.string[fence.end() :]
        ends_a_block = at >= its_own and at % 2 == 0 and below.startswith("\n\n")
        if not fence[2] and (fence is alike[-1] or (ends_a_block and "DATA:" not in below)):
            return fence
    return None


def _take_directives(
    language: Language,
    text: str,
    program: str,
    names: Collection[str],
    found: defaultdict[str, list[str]],
) -> str:
    """A line that the program already has stays. In Go, a note goes on in the comments below it."""
    known = set(map(str.strip, program.split("\n")))
    pieces, done, is_in_note = [], 0, False
    for start, end in language.asides(text):
        line = text[start:end].strip()
        directive = _DIRECTIVE.fullmatch(line)
        goes_on = is_in_note and line.startswith("//") and not text[done:start].strip(" \t")
        if directive and directive[1] == "TOOL_CALL" and line in known and not text[end:].strip():
            found["TOOL_CALL"].append(directive[2].strip())
        if directive and directive[1] == "CHANGES" and _is_a_fact(directive[2], text[end:], names):
            directive = None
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


def _is_a_fact(said: str, below: str, names: Collection[str]) -> bool:
    """`CHANGES: the bus now leaves at 9` names nothing, and the file goes on below it."""
    lines = filter(None, map(str.strip, below.split("\n")))
    return not _declared([said], names) and not all(map(_DIRECTIVE.fullmatch, lines))


def _declared(lines: list[str], names: Collection[str]) -> frozenset[str]:
    """A name may hold spaces and commas, so each is looked for between commas."""
    listed = re.sub(r"(?i)#+ |DATA:\s*|[`*]|\.$", "", ",".join(lines))
    return frozenset(
        name
        for name in (*names, "instructions", "comments")
        for written in {name, name.partition(WITHIN)[0]}
        if re.search(rf"(^|,)\s*{re.escape(written)}\s*(,|$)", listed, re.IGNORECASE)
    )
