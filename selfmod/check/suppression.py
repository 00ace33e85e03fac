"""Comments that silence a finding."""

import re
from collections.abc import Iterable

from selfmod.check.document import Document
from selfmod.check.finding import Finding
from selfmod.check.tree import Tree

_COMMENT = re.compile(r"<!--\s*+selfmod-ignore(-file)?(?![\w-])([\w\s,-]*?)(?::.*|-- .*)?-->", re.S)
_WHOLE_FILE = 0
_EVERY_RULE = "*"
_LONGEST = 1000


def unsuppressed(tree: Tree, findings: Iterable[Finding]) -> list[Finding]:
    silenced: dict[str, set[tuple[int, str]]] = {}
    kept = set()
    for finding in findings:
        if finding.path not in silenced:
            document = tree.document(finding.path)
            silenced[finding.path] = _silenced(document) if document else set()
        lines, rules = (_WHOLE_FILE, finding.line), (_EVERY_RULE, finding.rule)
        if silenced[finding.path].isdisjoint((line, rule) for line in lines for rule in rules):
            kept.add(finding)
    return sorted(kept)


def _silenced(document: Document) -> set[tuple[int, str]]:
    """A comment beside text is for that line. One on a line of its own is for the next as well."""
    text = document.text
    if "selfmod-ignore" not in text:
        return set()
    silenced: set[tuple[int, str]] = set()
    visible = document.visible.split("\n")
    line, counted = 1, 0
    for start, end in document.asides:
        if found := _COMMENT.match(text, start, min(end, start + _LONGEST)):
            line += text.count("\n", counted, end)
            counted = end
            lines = [_WHOLE_FILE] if found[1] else [line]
            if visible[line - 1].isspace():
                lines.append(line + 1)
            rules = found[2].replace(",", " ").split() or [_EVERY_RULE]
            silenced.update((each, rule) for each in lines for rule in rules)
    return silenced
