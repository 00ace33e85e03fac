"""A model's reply, read into code, prose and directives.

A directive is a line that addresses the runtime. This reply:

    Sure.
    ```python
    groceries.remove("milk")
    # CHANGES: groceries
    # TOOL_CALL: count
    ```

has the prose `Sure.` and one statement, declares that `groceries` is meant to lose something, and
calls the command `count`. For a Python program the code is statements; for a Markdown or Go program
it is the whole file. `fences` tells the code from the prose.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from selfmod.errors import BadReply
from selfmod.source import fences
from selfmod.source.fences import DIRECTIVE, FileSyntax
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import ToolCall

# <think>, [THINK], ◁think▷, <seed:think> and <|begin_of_thought|>, each with its own closing mark.
_MARK = rf"[\w:]*(?:{fences.THOUGHTS})\|?[>\]▷]"
_LEADING_THOUGHT = re.compile(
    rf"\s*[<\[◁]\|?{_MARK}.*?[<\[◁]\|?(?:/|end_of_){_MARK}", re.DOTALL | re.IGNORECASE
)
_DIRECTIVE = re.compile(
    rf"(?:^[ \t]*#*|(?<![ \t])[ \t]*#+)[ \t]*(?P<word>{DIRECTIVE})[ \t]*:(?P<rest>[^\n]*)"
    rf"|{parsing.STRING}|{parsing.COMMENT}",
    re.DOTALL | re.MULTILINE,
)
_MORE_NOTE = re.compile(rf"\n[ \t]*#(?![ \t]*(?:{DIRECTIVE})[ \t]*:)([^\n]*)")
_FILE_DIRECTIVE = re.compile(r"(?://\s*|#+ )?(TOOL_CALL|HEY USER|CHANGES)\s*:(.*)")
_Directives = defaultdict[str, list[str]]  # for each directive, what followed its colon each time
WITHIN = " / "  # joins the name of a file's section to that of the one which it is part of


@dataclass(frozen=True)
class Reply:
    """What a model asks for in one reply."""

    code: str = ""
    prose: str = ""
    tool_call: ToolCall | None = None  # TOOL_CALL: the command to run afterwards
    notes: tuple[str, ...] = ()  # HEY USER: words for the user
    declared: frozenset[str] = frozenset()  # CHANGES: the names that are meant to lose something
    instructions: tuple[str, ...] = ()  # INSTRUCTION: lines to add to the program's header
    dropped_instructions: tuple[str, ...] = ()  # DROP INSTRUCTION: lines to take out of it
    looks: tuple[str, ...] = ()  # LOOK: expressions whose values the model asks to see
    text: str = field(default="", compare=False, repr=False)  # as it came

    @property
    def words(self) -> tuple[str, ...]:
        """All that is meant for the user."""
        return tuple(filter(None, (self.prose, *self.notes)))

    @property
    def acts(self) -> bool:
        """Whether it runs or changes anything."""
        directives = self.tool_call, self.instructions, self.dropped_instructions
        return self.has_statements or any(directives)

    @property
    def has_statements(self) -> bool:
        return _has_statements(self.code)


def parse_reply(
    text: str, names: Collection[str] = (), program: str = "", language: FileSyntax | None = None
) -> Reply:
    """Reads a reply to `program`, which has these `names` and is in Python or in `language`.

    A directive that the program already has as a comment stays a comment. Raises BadReply.
    """
    text = text.encode(errors="backslashreplace").decode().removeprefix("\ufeff")
    body = without_reasoning(text.replace("\r\n", "\n"))
    found: _Directives = defaultdict(list)
    if language:
        code, prose = _read_file(body, names, program, language, found)
        declared, calls = _declared_sections(found["CHANGES"], names), set(found["TOOL_CALL"])
    else:
        code, prose = fences.split_statements(body.replace("\r", "\n"), names)
        code = _take_from_statements(code, program, found)
        declared, calls = _declared_names(found["CHANGES"], names), _calls(found["TOOL_CALL"])
    if len(calls) > 1:
        advice = "" if language else " Put the other work in statements."
        raise BadReply(f"A reply can have only one TOOL_CALL.{advice}")
    code = code.strip("\n").rstrip()
    reply = Reply(
        code=code and code + "\n",
        prose=prose,
        tool_call=ToolCall.parse(calls.pop()) if any(calls) else None,
        notes=tuple(filter(None, found["HEY USER"])),
        declared=declared,
        instructions=tuple(filter(None, found["INSTRUCTION"])),
        dropped_instructions=tuple(filter(None, found["DROP INSTRUCTION"])),
        looks=tuple(filter(None, found["LOOK"])),
        text=text,
    )
    if reply == Reply():
        raise BadReply("The reply was empty.")
    return reply


def without_reasoning(reply: str) -> str:
    """The reply without the thoughts, such as `<think>...</think>`, that it starts with."""
    while thought := _LEADING_THOUGHT.match(reply):
        reply = reply[thought.end() :]
    return reply


def words_so_far(partial: str) -> str:
    """What to show of a reply that is still coming: not its reasoning, or code that will run."""
    text = without_reasoning(partial).lstrip()
    if re.match(rf"[<\[◁]\|?{_MARK}", text) or fences.is_code_line(text) or text.startswith("#"):
        return text if re.match(r"#+ [A-Z].*\n\n", text) else ""
    lines, tag = [], None  # of the open fence
    for line in text.split("\n"):
        is_fence = line.lstrip().startswith(("```", "~~~"))
        if is_fence and tag is None:
            tag, is_fence = line.strip(" `~").lower(), False
        will_run = tag is not None and (not tag or tag.startswith("py"))
        if not (will_run or fences.DIRECTIVE_LINE.match(line)):
            lines.append(line)
        tag = None if is_fence else tag
    return "\n".join(lines).strip()


def _take_from_statements(code: str, program: str, found: _Directives) -> str:
    """The code without its directives, which go into `found`. A note goes on in comments below."""
    cuts, end = [], 0
    for match in _DIRECTIVE.finditer(code):
        if not match["word"] or match.start() < end or _is_restated(match, program):
            continue
        word, text, end = match["word"].upper(), match["rest"].strip(), match.end()
        alone = match.start() == parsing.line_start(code, match.start())
        while word == "HEY USER" and alone and (more := _MORE_NOTE.match(code, end)):
            if _has_line(program, more[0]):
                break
            text, end = f"{text} {more[1].strip()}".strip(), more.end()
        found[word].append(text)
        end += alone  # a line of its own goes with its newline
        cuts.append((match.start(), end, ""))
    return parsing.splice(code, cuts)


def _is_restated(match: re.Match[str], program: str) -> bool:
    """Whether it is only the program's own comment. An edit's last lines are always directives."""
    code_follows = _has_statements(match.string[match.end() : match.end() + 2_000])
    return (code_follows or match["word"].upper() == "HEY USER") and _has_line(program, match[0])


def _has_line(program: str, line: str) -> bool:
    return f"{line.strip()}\n" in program or program.endswith(line.strip())


def _has_statements(code: str) -> bool:
    return any(line.strip()[:1] not in ("", "#") for line in code.split("\n"))


def _calls(lines: list[str]) -> set[str]:
    """The different calls, without their comments and without those that say there is none."""
    return {re.sub(r"\s\s+# .*", "", line) for line in lines} - {"", "none", "None"}


def _declared_names(lines: list[str], names: Collection[str]) -> frozenset[str]:
    """The names that CHANGES lines list. `added eggs to groceries` is a report, and lists none."""
    declared: set[str] = set()
    for line in lines:
        listed = re.sub(r"\(.*?\)|\[.*?\]|\.\w+|[`*]|\s[-\u2013\u2014#]\s.*|\.$", "", line)
        parts = [part.split() for part in re.split(r"[,;]|\band\b", listed)]
        if all(len(words) < 2 or all(word in names for word in words) for words in parts):
            declared.update(*parts)
    return frozenset(declared)


def _read_file(
    text: str, names: Collection[str], program: str, language: FileSyntax, found: _Directives
) -> tuple[str, str]:
    """The retyped file and the prose of a reply. The directives of both go into `found`."""
    examples, text = fences.split_examples(text, program, language)
    if fenced := fences.split_file(text, program, language):
        file, prose = (_take_from_file(part, names, program, language, found) for part in fenced)
    else:
        text = _take_from_file(text, names, program, language, found)
        start, end = language.file_in(text, program) or (0, 0)
        file, prose = text[start:end], text[:start] + text[end:]
    return file, "" if _FILE_DIRECTIVE.fullmatch(prose.strip()) else (examples + prose).strip()


def _take_from_file(
    text: str, names: Collection[str], program: str, language: FileSyntax, found: _Directives
) -> str:
    """The text without its directives, which go into `found`. The program's own lines stay."""
    known = set(map(str.strip, program.split("\n")))
    cuts, done, is_in_note = [], 0, False
    for start, end in language.directive_spans(text):
        line = text[start:end].strip()
        directive = _FILE_DIRECTIVE.fullmatch(line)
        word, rest = (directive[1], directive[2].strip()) if directive else ("", "")
        goes_on = is_in_note and line.startswith("//") and not text[done:start].strip(" \t")
        if word == "TOOL_CALL" and line in known and not text[end:].strip():
            found[word].append(rest)
        if word == "CHANGES" and _is_a_fact(rest, text[end:], names):
            word = ""
        if line in known or not (word or goes_on):
            is_in_note = False
            continue
        if word:
            found[word].append(rest)
            is_in_note = word == "HEY USER"
        else:
            found["HEY USER"][-1] += f" {line.lstrip('/ ')}"
        before = text[done:start].rstrip(" \t")
        start, done = done + len(before), end + (before[-1:] in ("", "\n"))
        cuts.append((start, done, ""))
    return parsing.splice(text, cuts)


def _is_a_fact(said: str, below: str, names: Collection[str]) -> bool:
    """Whether it is like `CHANGES: the bus leaves at 9`: it names nothing, and the file goes on."""
    lines = filter(None, map(str.strip, below.split("\n")))
    return not _declared_sections([said], names) and not all(map(_FILE_DIRECTIVE.fullmatch, lines))


def _declared_sections(lines: list[str], names: Collection[str]) -> frozenset[str]:
    """The sections that CHANGES lines list. Their names may hold spaces and commas."""
    listed = re.sub(r"(?i)#+ |DATA:\s*|[`*]|\.$", "", ",".join(lines))
    return frozenset(
        name
        for name in (*names, "instructions", "comments")
        for written in {name, name.partition(WITHIN)[0]}
        if re.search(rf"(^|,)\s*{re.escape(written)}\s*(,|$)", listed, re.IGNORECASE)
    )
