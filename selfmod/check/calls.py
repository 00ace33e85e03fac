"""One instruction handing work to a spec: the rules `update-callback` and `contract`."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from selfmod.check.document import Document
from selfmod.check.finding import Finding
from selfmod.check.front_matter import end_of
from selfmod.check.patterns import escapes, is_pattern, paths_in
from selfmod.check.routing import is_upkeep
from selfmod.check.sentences import Paragraph, Sentence, paragraphs, words_of
from selfmod.check.tree import Tree

_DELEGATE = re.compile(
    r"""\bdelegate\(\s*(?:spec\s*=\s*)?["']([^"'\n]{1,300})["']"""
    r"""(?:\s*,\s*(?:task\s*=\s*)?f?("{3}|"|')((?:\\.|[^\\]){0,2000}?)\2\s*\)"""
    r"""|\s*,\s*(\{[^()]{0,2000}\})\s*\))?""",
    re.DOTALL,
)
_HANDS_OVER = re.compile(
    r"\b(?:delegat\w+|call(?:s|ing)?|invok\w+|runs?|executes?|spawns?|triggers?|hands?)\b"
)
_RELIES = re.compile(
    r"\b(?:follow(?:s|ing)?|uses?|using|appl(?:y|ies)|per|according to|defers?|rel(?:y|ies)"
    r"|depends?|(?:described|defined|specified) in|see)\b"
)
_DATA_PATH = re.compile(r"(?:docs|memory)/[\w./{}-]*")
_NOT_A_CALL = re.compile(r"\b(?:never|not|don't|by|callers?)\b[^.,;]{0,20}$")
_ABOUT_CALLEES = re.compile(
    r"callee|call ?-?back|delegat|depend|upstream|referenced|linked|\bcall(?:s|ed)?\b"
    r"|\b(?:if|when|whenever|should) (?:it|its|they|their|that|those|either|any of|anything)\b"
)


@dataclass(frozen=True)
class Call:
    """`callee` is empty if `written` names no spec. `task` is None where it cannot be told."""

    line: int
    written: str
    callee: str
    task: str | None
    after: str  # the wording that may use the result
    kind: str  # "code", "handover" or "reliance"


def spec_at(tree: Tree, source: str, written: str) -> str:
    """The Markdown file that a path, a folder or a spec's bare name stands for, or ""."""
    for base in dict.fromkeys((posixpath.dirname(source), "", "operations")):
        path = posixpath.normpath(posixpath.join(base, written))
        for each in (path,) if path.endswith(".md") else (f"{path}/README.md", f"{path}.md"):
            if each != source and not escapes(each) and tree.exists(each):
                return each
    return ""


def calls_in(tree: Tree, document: Document, prose: list[Paragraph]) -> list[Call]:
    found = list(_in_code(tree, document)) if "delegate(" in document.text else []
    for paragraph in prose:
        for at, sentence in enumerate(paragraph):
            text = sentence.text
            if ("/" in text or ".md" in text) and _may_name_spec(text) and "delegate(" not in text:
                found += _in_words(tree, document.path, sentence, paragraph[at + 1 : at + 9])
    return found


def callback(callee: str) -> str:
    return f"When `{callee}` changes, update the steps here that use it."


def without_callback(tree: Tree, document: Document) -> list[tuple[int, str]]:
    """The line of each call that has no callback, and its callee."""
    prose = paragraphs(document)
    return _uncovered(document, prose, calls_in(tree, document, prose))


def callbacks(document: Document, prose: list[Paragraph], calls: list[Call]) -> Iterator[Finding]:
    for line, callee in _uncovered(document, prose, calls):
        cause = f"This relies on `{callee}`, and does not say what to update when that changes."
        cure = f'Add a line such as "{callback(callee)}"'
        yield Finding(document.path, line, "update-callback", "warning", cause, cure)


def _uncovered(
    document: Document, prose: list[Paragraph], calls: list[Call]
) -> list[tuple[int, str]]:
    path = document.path
    below = posixpath.dirname(path) + "/"
    lines: dict[str, int] = {}
    for call in calls:
        routed = path.endswith("README.md") and call.callee.startswith(below)
        routed = routed and (call.kind == "reliance" or path == "operations/README.md")
        kernel = call.callee in ("operations/README.md", "operations/MEMORY.md")
        if call.callee.startswith("operations/") and not routed and not kernel:
            lines.setdefault(call.callee, call.line)
    if not lines or "callback" in document.text[: end_of(document.text)]:
        return []
    notes = [each for paragraph in prose for each in paragraph if is_upkeep(each)]
    names = {callee: _name(callee) for callee in lines}
    every_name = set().union(*names.values())
    for note in notes:
        specific = paths_in(note.text) or not every_name.isdisjoint(note.words)
        if not specific and _ABOUT_CALLEES.search(f"{note.heading} {note.text.lower()}"):
            return []
    said = {word for note in notes for word in note.words}
    return [(line, callee) for callee, line in lines.items() if not names[callee] <= said]


def _name(spec: str) -> set[str]:
    """The word that the spec goes by: "brief" for morning-brief/README.md."""
    name = posixpath.basename(spec.removesuffix("/README.md").removesuffix(".md"))
    return set(words_of(name)[-1:])


def _in_code(tree: Tree, document: Document) -> Iterator[Call]:
    text = document.text
    line, position = 1, 0
    for found in _DELEGATE.finditer(text):
        line += text.count("\n", position, found.start())
        position = found.start()
        task = found[3] if found[2] else found[4]
        if task and re.fullmatch(r"\.\.\.|…|<[^<>]*>|\{\w+\}", task):
            task = None
        after = text[found.end() : found.end() + 600].partition("delegate(")[0].partition("\n#")[0]
        if not is_pattern(found[1]):
            yield Call(line, found[1], spec_at(tree, document.path, found[1]), task, after, "code")


def _may_name_spec(text: str) -> bool:
    rest = _DATA_PATH.sub("", text)
    return "/" in rest or ".md" in rest


def _in_words(tree: Tree, source: str, sentence: Sentence, rest: Paragraph) -> Iterator[Call]:
    text = sentence.text
    lower = text.lower()
    verb = _HANDS_OVER.search(lower)
    first = verb or _RELIES.search(lower)
    if not first or _NOT_A_CALL.search(lower[: first.start()]) or is_upkeep(sentence):
        return
    paths = [path for path in paths_in(text[first.end() :]) if not is_pattern(path)]
    specs = [(path, spec) for path in paths if (spec := spec_at(tree, source, path))]
    specs = [(path, spec) for path, spec in specs if not spec.startswith(("docs/", "memory/"))]
    following = []
    for each in rest if verb else ():
        if _HANDS_OVER.search(each.text.lower()) and paths_in(each.text):
            break
        following.append(each)
    for written, spec in specs:
        alone = bool(verb) and len(specs) == 1
        told = [text[first.end() :]]
        for each in following:
            if each.opening and not text.endswith(":"):
                break
            told.append(each.text)
        after = "\n".join([text, *(each.text for each in following)]) if alone else ""
        task = "\n".join(told) if alone else None
        yield Call(sentence.line, written, spec, task, after, "handover" if verb else "reliance")
