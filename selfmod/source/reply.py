"""A model's reply, read into code, prose and directives."""

import ast
import re
import textwrap
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from selfmod.errors import BadReply
from selfmod.source.syntax import parsing
from selfmod.source.syntax.commands import ToolCall

# PART: Telling the code in a reply from the prose and reasoning around it.

DIRECTIVE = "TOOL_CALL|(?i:HEY USER)|CHANGES|DROP INSTRUCTION|INSTRUCTION|LOOK"
_TAGS = "think|thinking|thought|thoughts|reasoning|reflection|analysis|scratchpad"
# <think>, [THINK], ◁think▷, <seed:think> and <|begin_of_thought|>, each with its own closing mark.
_MARK = rf"[\w:]*(?:{_TAGS})\|?[>\]▷]"
_LEADING_THOUGHT = re.compile(
    rf"\s*[<\[◁]\|?{_MARK}.*?[<\[◁]\|?(?:/|end_of_){_MARK}", re.DOTALL | re.IGNORECASE
)
_ONE_LINE_FENCE = re.compile(r"^```(?:python3? |py )?([^`\n]+)```[ \t]*$", re.MULTILINE)
_THOUGHT_END = re.compile(rf"^[^\"'#\n]*</({_TAGS})>|</({_TAGS})>[ \t]*$", re.M | re.IGNORECASE)
_SHOWN = re.compile("\ud800([0-9]+)")  # a reply has no surrogates left
_WRAPPER = re.compile(r"\s*<(\w+)>(.*)</\1>\s*", re.DOTALL)
_OPENER = re.compile(
    rf"^(?P<indent>[ \t]*)(?:<(?P<tag>{_TAGS})>|(?P<fence>`{{3,}}|~{{3,}})(?P<info>[^`\n]*)$)"
    r"|(?<=[:.] )(?P<late>```)(?:python3?|py)[ \t]*$",
    re.MULTILINE | re.IGNORECASE,
)
_DIRECTIVE_LINE = re.compile(rf"[ \t]*`?(#+[ \t]*)?({DIRECTIVE})[ \t]*:")
_CODE_LINE = re.compile(
    r"""(async\ )?def\ \w+\( | class\ \w+[(:] | @\w
    | import\ [\w.]+(,|\ as\ |$) | from\ [\w.]+\ import\b
    | (for\b.*\ in\b|if\b|while\b|with\b|try\b).*:(\ *\#.*)?$
    | for\ .*\ in\ .*:\ \S | del\ \w | \"\"\" | '''
    | [^\W\d]\w*(\.\w+|\[[^\n]*\])*(\(|(:\ [\w\[\], |.]+)?\ *[-+*/|&]?=(?!=))""",
    re.VERBOSE,
)


def split(reply: str, names: Collection[str]) -> tuple[str, str]:
    """The code and the prose of a reply. `names` are those the program has."""
    reply = without_reasoning(reply)
    parsing.require_few_statements(reply)
    if _is_code(reply, names):
        return _trimmed(reply), ""
    if (end := _THOUGHT_END.search(reply)) and not _opens_before(reply, end):
        reply = reply[end.end() :]
    if (wrapped := _WRAPPER.fullmatch(reply)) and not re.fullmatch(_TAGS, wrapped[1]):
        reply = wrapped[2]
    blocks, prose, shown = _fenced(reply)
    code, prose = _with_directives(blocks, prose) if blocks else _bare(prose, names)
    return code, _SHOWN.sub(lambda mark: shown[int(mark[1])], prose)


def _with_directives(blocks: list[str], prose: str) -> tuple[str, str]:
    if sum(map(_acts, blocks)) > 1:
        raise BadReply(
            "That has several code blocks. Send one, with only the code to run now. "
            "Tag a block `example` if it is only to be read."
        )
    lines = prose.split("\n")
    directives = [line.strip().strip("`") for line in lines if _DIRECTIVE_LINE.match(line)]
    rest = [line for line in lines if not _DIRECTIVE_LINE.match(line)]
    return "\n".join([*blocks, *directives]), re.sub(r"\n{3,}", "\n\n", "\n".join(rest)).strip()


def without_reasoning(reply: str) -> str:
    while thought := _LEADING_THOUGHT.match(reply):
        reply = reply[thought.end() :]
    return reply


def words_so_far(partial: str) -> str:
    """Of a reply that is still coming: without its reasoning, or the code that will run."""
    text = without_reasoning(partial).lstrip()
    if re.match(rf"[<\[◁]\|?{_MARK}", text) or _is_code_line(text) or text.startswith("#"):
        return text if re.match(r"#+ [A-Z].*\n\n", text) else ""
    lines, fence = [], None
    for line in text.split("\n"):
        is_fence = line.lstrip().startswith(("```", "~~~"))
        if is_fence and fence is None:
            fence, is_fence = line.strip(" `~").lower(), False
        if (fence is None or (fence and not fence.startswith("py"))) and not _DIRECTIVE_LINE.match(
            line
        ):
            lines.append(line)
        fence = None if is_fence else fence
    return "\n".join(lines).strip()


def _acts(block: str) -> bool:
    """A second block that does more than define may be an alternative, an example or a draft."""
    try:
        body = parsing.parse(block).body
    except SyntaxError:
        return False
    return not all(isinstance(node, parsing.Definition | parsing.Import) for node in body)


def _opens_before(reply: str, end: re.Match[str]) -> bool:
    """Some chat templates open the thought themselves, so that only its end is in the reply."""
    before = reply[: end.end()]
    in_fence = len(re.findall(r"^[ \t]*```", before, re.MULTILINE)) % 2 == 1
    return in_fence or f"<{end[1] or end[2]}>".lower() in before.lower()


def _trimmed(code: str) -> str:
    code = re.sub(r"\A(?:[ \t]*\n)+", "", code).rstrip()
    return textwrap.dedent(code) if code[:1] in (" ", "\t") else code


def _is_code(text: str, names: Collection[str]) -> bool:
    """`Saved`, `Note: done` and `# Heading` all parse, yet they are prose."""
    try:
        body = parsing.parse(_trimmed(text)).body
    except SyntaxError:
        return False
    if any(_DIRECTIVE_LINE.match(line) for line in text.split("\n")) and not body:
        return True
    return any(_does_something(node, names) for node in body)


def _does_something(node: ast.stmt, names: Collection[str]) -> bool:
    if _is_a_result(f"{parsing.assigned_name(node)} =", names):
        return False
    if isinstance(node, ast.AnnAssign):
        return node.value is not None
    if not isinstance(node, ast.Expr):
        return True
    used = parsing.mentioned([node])
    if parsing.has_call(node):
        return not re.match(r"[A-Z][a-z]*$", parsing.called_name(node.value) or "")
    return bool(used) and all(name in names for name in used)


def _fenced(reply: str) -> tuple[list[str], str, list[str]]:
    """The Python blocks, the text outside them without any reasoning, and the other blocks.

    In that text a mark stands for each of the others, so that nothing in one is taken for code.
    """
    blocks: list[str] = []
    shown: list[str] = []
    prose, at = [], 0
    while opener := _OPENER.search(reply, at):
        prose.append(reply[at : opener.start()])
        if opener["tag"]:
            closer = re.compile(f"</{opener['tag']}>", re.IGNORECASE).search(reply, opener.end())
            if not closer:
                raise BadReply("The reply ended in the middle of its reasoning.")
            at = closer.end()
            continue
        language = (opener["info"] or "").strip().lower()
        is_python = bool(opener["late"]) or language.startswith("py")
        closer = _closing_fence(reply, opener, is_code=is_python or not language)
        body = reply[opener.end() : closer.start()]
        body = re.sub(f"^{opener['indent'] or ''}", "", body, flags=re.MULTILINE)
        if is_python or (not language and _has_code(body)):
            blocks.append(_trimmed(body))
        else:
            prose.append(f"\ud800{len(shown)}")
            shown.append(reply[opener.start() : closer.end()])
        at = closer.end()
    return blocks, "".join([*prose, reply[at:]]), shown


def _closing_fence(reply: str, opener: re.Match[str], is_code: bool) -> re.Match[str]:
    """In code, a fence inside a string or a comment closes nothing."""
    fence = opener["fence"] or opener["late"]
    marks = f"{fence}{fence[0]}*"
    pattern = f"(?P<fence>{marks}(?=[ \t]*$)|^{marks}(?= ))"
    pattern += f"|{parsing.STRING}|{parsing.COMMENT}" * is_code
    for found in re.compile(pattern, re.DOTALL | re.MULTILINE).finditer(reply, opener.end()):
        if found["fence"]:
            return found
    raise BadReply("The reply is incomplete: its code fence, or a string in it, is not closed.")


def _has_code(text: str) -> bool:
    return any(_is_code_line(line) for line in _trimmed(text).split("\n"))


def _is_code_line(line: str) -> bool:
    return bool(_CODE_LINE.match(line[:500]) or _DIRECTIVE_LINE.match(line))


def _is_a_result(line: str, names: Collection[str]) -> bool:
    """`Total = 45` is how an answer shows a sum."""
    found = re.match(r"([A-Z][a-z]+)(?: ?=|\(|: )", line)
    return found is not None and found[1] not in (*names, "None")


def _bare(text: str, names: Collection[str]) -> tuple[str, str]:
    """Code with no fence: drop the sentences before and after it."""
    text = _ONE_LINE_FENCE.sub(r"\1", text)
    if "\ud800" not in text and _is_code(text, names):
        return _trimmed(text), ""
    lines = [re.sub(r"^`([^`]+)`$", r"\1", line) for line in text.split("\n")]
    marked = [
        at for at, line in enumerate(lines) if _is_code_line(line) and not _is_a_result(line, names)
    ]
    if not marked:
        return "", text.strip()
    first, last = marked[0], len(lines)
    while first and (not lines[first - 1].strip() or lines[first - 1].startswith("#")):
        first -= 1
    while last > marked[-1] + 1 and not re.match(r"[ \t]+\S|[#)\]}\"']", lines[last - 1]):
        last -= 1
    code = _trimmed("\n".join(lines[first:last]))
    before, after = ("\n".join(part).strip() for part in (lines[:first], lines[last:]))
    if before and after and (after[0].islower() or _only_shows_a_sum(code, names)):
        raise BadReply(
            "There is code among your words, with no fence. Put it in a block tagged `python` "
            "to run it, or `example` to show it."
        )
    return code, "\n".join(lines[:first] + lines[last:]).strip()


def _only_shows_a_sum(code: str, names: Collection[str]) -> bool:
    sums = [re.fullmatch(r"(\w+) ?=[-+*/=()\d.,$% ]+|", line) for line in code.split("\n")]
    return all(found and found[1] not in names for found in sums)


_DIRECTIVE = re.compile(
    rf"(?:^[ \t]*#*|(?<![ \t])[ \t]*#+)[ \t]*(?P<word>{DIRECTIVE})[ \t]*:(?P<rest>[^\n]*)"
    rf"|{parsing.STRING}|{parsing.COMMENT}",
    re.DOTALL | re.MULTILINE,
)
_MORE_NOTE = re.compile(rf"\n[ \t]*#(?![ \t]*(?:{DIRECTIVE})[ \t]*:)([^\n]*)")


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
    code, prose = split(text.replace("\r\n", "\n").replace("\r", "\n"), names)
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
        alone = match.start() == parsing.line_start(code, match.start())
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
