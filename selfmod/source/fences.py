"""Finding the code in a model's reply, whether or not a fence stands around it.

Models wrap code in fences, tags, sentences and reasoning, and also quote code that is not meant to
run. `split_statements` finds Python statements by their syntax. A whole Markdown or Go file may
hold fences of its own, so `split_file` goes by the fences that the program already has.
"""

import ast
import re
import textwrap
from collections.abc import Collection, Iterator
from typing import Protocol

from selfmod.errors import BadReply
from selfmod.source.syntax import parsing

DIRECTIVE = "TOOL_CALL|(?i:HEY USER)|CHANGES|DROP INSTRUCTION|INSTRUCTION|LOOK"
THOUGHTS = "think|thinking|thought|thoughts|reasoning|reflection|analysis|scratchpad"
_ONE_LINE_FENCE = re.compile(r"^```(?:python3? |py )?([^`\n]+)```[ \t]*$", re.MULTILINE)
_THOUGHT_END = re.compile(
    rf"^[^\"'#\n]*</({THOUGHTS})>|</({THOUGHTS})>[ \t]*$", re.M | re.IGNORECASE
)
_PLACEHOLDER = re.compile("\ud800([0-9]+)")  # for a quoted block: a reply has no surrogates left
_WRAPPER = re.compile(r"\s*<(\w+)>(.*)</\1>\s*", re.DOTALL)
_OPENER = re.compile(
    rf"^(?P<indent>[ \t]*)(?:<(?P<tag>{THOUGHTS})>|(?P<fence>`{{3,}}|~{{3,}})(?P<info>[^`\n]*)$)"
    r"|(?<=[:.] )(?P<late>```)(?:python3?|py)[ \t]*$",
    re.MULTILINE | re.IGNORECASE,
)
DIRECTIVE_LINE = re.compile(rf"[ \t]*`?(#+[ \t]*)?({DIRECTIVE})[ \t]*:")
_CODE_LINE = re.compile(
    r"""(async\ )?def\ \w+\( | class\ \w+[(:] | @\w
    | import\ [\w.]+(,|\ as\ |$) | from\ [\w.]+\ import\b
    | (for\b.*\ in\b|if\b|while\b|with\b|try\b).*:(\ *\#.*)?$
    | for\ .*\ in\ .*:\ \S | del\ \w | \"\"\" | '''
    | [^\W\d]\w*(\.\w+|\[[^\n]*\])*(\(|(:\ [\w\[\], |.]+)?\ *[-+*/|&]?=(?!=))""",
    re.VERBOSE,
)
_FILE_FENCE = re.compile(r"^(`{3,}|~{3,})[ \t]*(\w*)[ \t]*$", re.MULTILINE)
_EXAMPLE = re.compile(
    r"(`{3,})(?!(?:markdown|md|go|golang)\b)\w+[ \t]*\n.*?^\1[ \t]*$",
    re.MULTILINE | re.DOTALL | re.IGNORECASE,
)


class FileSyntax(Protocol):
    """What the reply parser asks of a language whose programs are retyped whole."""

    def directive_spans(self, text: str) -> Iterator[tuple[int, int]]:
        """The spans that could be directives: not those inside a string or a fence."""

    def file_in(self, reply: str, program: str) -> tuple[int, int] | None:
        """Where a file stands in a reply that has no fence around it."""


def split_statements(reply: str, names: Collection[str]) -> tuple[str, str]:
    """The Python code and the prose of a reply. `names` are those that the program has."""
    parsing.require_few_statements(reply)
    if _is_code(reply, names):
        return _trimmed(reply), ""
    if (end := _THOUGHT_END.search(reply)) and not _is_opened_before(reply, end):
        reply = reply[end.end() :]
    if (wrapped := _WRAPPER.fullmatch(reply)) and not re.fullmatch(THOUGHTS, wrapped[1]):
        reply = wrapped[2]
    blocks, prose, quoted = _split_fenced(reply)
    code, prose = _with_directives(blocks, prose) if blocks else _split_bare(prose, names)
    return code, _PLACEHOLDER.sub(lambda mark: quoted[int(mark[1])], prose)


def _split_fenced(reply: str) -> tuple[list[str], str, list[str]]:
    """The Python blocks, the text outside them without any reasoning, and the other blocks.

    In that text a placeholder stands for each other block, so that nothing in one is taken for
    code.
    """
    blocks: list[str] = []
    quoted: list[str] = []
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
            prose.append(f"\ud800{len(quoted)}")
            quoted.append(reply[opener.start() : closer.end()])
        at = closer.end()
    return blocks, "".join([*prose, reply[at:]]), quoted


def _closing_fence(reply: str, opener: re.Match[str], is_code: bool) -> re.Match[str]:
    """The fence that closes `opener`. In code, one inside a string or a comment closes nothing."""
    fence = opener["fence"] or opener["late"]
    marks = f"{fence}{fence[0]}*"
    pattern = f"(?P<fence>{marks}(?=[ \t]*$)|^{marks}(?= ))"
    pattern += f"|{parsing.STRING}|{parsing.COMMENT}" * is_code
    for found in re.compile(pattern, re.DOTALL | re.MULTILINE).finditer(reply, opener.end()):
        if found["fence"]:
            return found
    raise BadReply("The reply is incomplete: its code fence, or a string in it, is not closed.")


def _with_directives(blocks: list[str], prose: str) -> tuple[str, str]:
    """The blocks as one piece of code, with the prose's directives moved below it; and the rest."""
    if sum(map(_does_more_than_define, blocks)) > 1:
        raise BadReply(
            "That has several code blocks. Send one, with only the code to run now. "
            "Tag a block `example` if it is only to be read."
        )
    lines = prose.split("\n")
    directives = [line.strip().strip("`") for line in lines if DIRECTIVE_LINE.match(line)]
    rest = [line for line in lines if not DIRECTIVE_LINE.match(line)]
    return "\n".join([*blocks, *directives]), re.sub(r"\n{3,}", "\n\n", "\n".join(rest)).strip()


def _split_bare(text: str, names: Collection[str]) -> tuple[str, str]:
    """The code of a reply that has no fence, and the sentences before and after it."""
    text = _ONE_LINE_FENCE.sub(r"\1", text)
    if "\ud800" not in text and _is_code(text, names):
        return _trimmed(text), ""
    lines = [re.sub(r"^`([^`]+)`$", r"\1", line) for line in text.split("\n")]
    marked = [
        at for at, line in enumerate(lines) if is_code_line(line) and not _is_a_result(line, names)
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


def _is_code(text: str, names: Collection[str]) -> bool:
    """Whether all of it is code. `Saved`, `Note: done` and `# Heading` parse, yet are prose."""
    try:
        body = parsing.parse(_trimmed(text)).body
    except SyntaxError:
        return False
    if any(DIRECTIVE_LINE.match(line) for line in text.split("\n")) and not body:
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


def _does_more_than_define(block: str) -> bool:
    """Whether a block acts. A second one that does may be an alternative, an example or a draft."""
    try:
        body = parsing.parse(block).body
    except SyntaxError:
        return False
    return not all(isinstance(node, parsing.Definition | parsing.Import) for node in body)


def _has_code(text: str) -> bool:
    return any(is_code_line(line) for line in _trimmed(text).split("\n"))


def is_code_line(line: str) -> bool:
    return bool(_CODE_LINE.match(line[:500]) or DIRECTIVE_LINE.match(line))


def _is_a_result(line: str, names: Collection[str]) -> bool:
    """Whether the line shows an answer, as `Total = 45` does, and only looks like code."""
    found = re.match(r"([A-Z][a-z]+)(?: ?=|\(|: )", line)
    return found is not None and found[1] not in (*names, "None")


def _only_shows_a_sum(code: str, names: Collection[str]) -> bool:
    sums = [re.fullmatch(r"(\w+) ?=[-+*/=()\d.,$% ]+|", line) for line in code.split("\n")]
    return all(found and found[1] not in names for found in sums)


def _is_opened_before(reply: str, end: re.Match[str]) -> bool:
    """Whether a closing tag is in a fence, or has its opening tag in the reply.

    Some chat templates open the thought themselves, so that only its end is in the reply.
    """
    before = reply[: end.end()]
    in_fence = len(re.findall(r"^[ \t]*```", before, re.MULTILINE)) % 2 == 1
    return in_fence or f"<{end[1] or end[2]}>".lower() in before.lower()


def _trimmed(code: str) -> str:
    code = re.sub(r"\A(?:[ \t]*\n)+", "", code).rstrip()
    return textwrap.dedent(code) if code[:1] in (" ", "\t") else code


def split_examples(reply: str, program: str, language: FileSyntax) -> tuple[str, str]:
    """The start of a reply, up to the last block in another language above the file; the rest."""
    examples = ""
    while (first := _FILE_FENCE.search(reply)) and (block := _EXAMPLE.match(reply, first.start())):
        if language.file_in(reply[: first.start()], program):
            break
        examples, reply = examples + reply[: block.end()], reply[block.end() :]
    return examples, reply


def split_file(reply: str, program: str, language: FileSyntax) -> tuple[str, str] | None:
    """The file in a reply's first fence and the prose around it, or None if it is not fenced."""
    fences = list(_FILE_FENCE.finditer(reply))
    if not fences or language.file_in(reply[: fences[0].start()], program):
        return None
    opening, closing = fences[0], _fence_after_file(fences, program)
    inside = reply[opening.end() : closing.start()]
    if not language.file_in(inside, program):
        return None
    return inside, reply[: opening.start()] + reply[closing.end() :]


def _fence_after_file(fences: list[re.Match[str]], program: str) -> re.Match[str]:
    """The fence that closes the first. The file may hold others, and a block may follow it."""
    mark = fences[0][1]
    alike = [fence for fence in fences[1:] if fence[1] == mark]
    in_program = sum(fence[1] == mark for fence in _FILE_FENCE.finditer(program))
    for at, fence in enumerate(alike):
        below = fence.string[fence.end() :]
        ends_a_block = at >= in_program and at % 2 == 0 and below.startswith("\n\n")
        if not fence[2] and (fence is alike[-1] or (ends_a_block and "DATA:" not in below)):
            return fence
    raise BadReply("The reply is incomplete: its code fence is not closed.")
