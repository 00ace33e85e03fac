"""Telling the code in a reply from the prose and reasoning around it."""

import ast
import re
import textwrap
from collections.abc import Collection

from selfmod.errors import BadReply
from selfmod.source import scan, syntax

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
    scan.require_few_statements(reply)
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
        body = syntax.parse(block).body
    except SyntaxError:
        return False
    return not all(isinstance(node, syntax.Definition | syntax.Import) for node in body)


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
        body = syntax.parse(_trimmed(text)).body
    except SyntaxError:
        return False
    if any(_DIRECTIVE_LINE.match(line) for line in text.split("\n")) and not body:
        return True
    return any(_does_something(node, names) for node in body)


def _does_something(node: ast.stmt, names: Collection[str]) -> bool:
    if _is_a_result(f"{syntax.assigned_name(node)} =", names):
        return False
    if isinstance(node, ast.AnnAssign):
        return node.value is not None
    if not isinstance(node, ast.Expr):
        return True
    used = syntax.mentioned([node])
    if syntax.has_call(node):
        return not re.match(r"[A-Z][a-z]*$", syntax.called_name(node.value) or "")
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
    pattern += f"|{scan.STRING}|{scan.COMMENT}" * is_code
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
