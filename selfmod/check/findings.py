"""What the rules find: their names, silencing or accepting a finding, and the reports."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from selfmod import __version__
from selfmod.check.markdown.document import Document
from selfmod.check.tree import Tree
from selfmod.errors import SetupError
from selfmod.storage import read_record, replace_file
from selfmod.text import count

# PART: The rules' names, which are public. The first ten are the invariants of a workspace.

RULES = {
    "boot-sequence": "Every file that AGENTS.md loads at the start exists and is not empty.",
    "readme-routing": "Every folder of operations/ has a README.md with routes and update hooks.",
    "store-separation": "Instructions live in operations/, reference in docs/, records in memory/.",
    "flat-memory": "Every file of memory/ is in a date folder.",
    "dangling-reference": "Every file and heading that is pointed to exists.",
    "copied-instructions": "Instructions are pointed to, not copied.",
    "update-callback": "A caller says what to update when its callee changes.",
    "stale-reference": "Nothing still points to where a moved or deleted file was.",
    "feedback-pointer": "operations/ points to dated records in memory/, and holds none.",
    "cron-payload": "A cron entry only points to a spec.",
    "unreachable": "Some route leads to every instruction.",
    "contradiction": "No two instructions contradict each other.",
    "context-budget": "What is loaded at once fits its budget.",
    "contract": "Callers and specs keep to the specs' contracts.",
    "front-matter": "Front matter can be read.",
    "unreadable": "Every file can be read as text, and no link loops.",
}


# PART: What a rule found.

Severity = Literal["error", "warning"]


@dataclass(frozen=True, order=True)
class Finding:
    """`path` is relative to the checked folder. `cause` and `cure` are whole sentences.

    Neither holds the finding's own line number, so it stays the same finding when lines move.
    """

    path: str
    line: int
    rule: str
    severity: Severity
    cause: str
    cure: str

    @property
    def message(self) -> str:
        return f"{self.cause} {self.cure}"

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.severity}: {self.message} [{self.rule}]"


# PART: Comments that silence a finding.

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


# PART: Findings that have been accepted, so that only new ones are reported.

NAME = ".selfmod-baseline.json"
_FORMAT = 1
_FIELDS = "path", "rule", "cause"

Accepted = Counter[tuple[str, ...]]


def read(root: Path) -> Accepted:
    path = root / NAME
    try:
        record = read_record(path, _FORMAT)
        entries = [] if record is None else record["findings"]
        return Counter(tuple(entry[name] for name in _FIELDS) for entry in entries)
    except (KeyError, TypeError, RecursionError) as error:
        raise SetupError(f"{path} is damaged. Restore it or delete it.") from error


def write(root: Path, findings: Iterable[Finding]) -> None:
    """One finding to a line, sorted, so that a diff shows what was accepted."""
    entries = (dict(zip(_FIELDS, key, strict=True)) for key in sorted(map(_key, findings)))
    lines = ",".join(f"\n  {json.dumps(entry, ensure_ascii=False)}" for entry in entries)
    text = f'{{\n "format": {_FORMAT},\n "findings": [{lines}\n ]\n}}\n'
    path = root / NAME
    replace_file(path, text.encode(errors="backslashreplace"))


def new_among(findings: Iterable[Finding], accepted: Accepted) -> list[Finding]:
    """An entry hides one finding, so a second of the same in that file is new."""
    left, new = accepted.copy(), []
    for finding in findings:
        key = _key(finding)
        left[key] -= 1
        if left[key] < 0:
            new.append(finding)
    return new


def _key(finding: Finding) -> tuple[str, ...]:
    """Rules put what drifts, such as a size or the line of another file, in the cure."""
    return finding.path, finding.rule, finding.cause


# PART: Findings as a line of totals, as JSON and as SARIF.

JSON_SCHEMA = 1
_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)


def totals(findings: Sequence[Finding]) -> str:
    if not findings:
        return "No findings."
    errors = sum(each.severity == "error" for each in findings)
    return f"{count(errors, 'error')} and {count(len(findings) - errors, 'warning')}."


def as_json(findings: Sequence[Finding]) -> str:
    fields = "rule", "severity", "path", "line", "message"
    listed = [{name: getattr(each, name) for name in fields} for each in findings]
    return json.dumps({"schema": JSON_SCHEMA, "findings": listed})


def as_sarif(findings: Sequence[Finding], root: Path) -> str:
    rules = [{"id": name, "shortDescription": {"text": text}} for name, text in RULES.items()]
    run = {
        "tool": {"driver": {"name": "selfmod", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {"SRCROOT": {"uri": root.as_uri().removesuffix("/") + "/"}},
        "results": [_result(each) for each in findings],
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1)


def _result(finding: Finding) -> dict[str, object]:
    place = {
        "artifactLocation": {"uri": quote(os.fsencode(finding.path)), "uriBaseId": "SRCROOT"},
        "region": {"startLine": max(finding.line, 1)},
    }
    return {
        "ruleId": finding.rule,
        "ruleIndex": [*RULES].index(finding.rule),
        "level": finding.severity,
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": place}],
    }
