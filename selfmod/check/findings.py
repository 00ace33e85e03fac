"""Findings: what one is, silencing it with a comment, accepting it in a baseline, and reports."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote

from selfmod import __version__
from selfmod.check.git_history import top_of
from selfmod.check.markdown.document import Document
from selfmod.check.rules.scope import Severity
from selfmod.check.rules.table import RULES
from selfmod.check.tree import BASELINE_FILE, Tree
from selfmod.errors import SetupError
from selfmod.storage import load_record, replace_file
from selfmod.text import count

JSON_SCHEMA = 1
_BASELINE_FORMAT = 1
_SARIF_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_COMMENT = re.compile(r"<!--\s*+selfmod-ignore(-file)?(?![\w-])([\w\s,-]*?)(?::.*|-- .*)?-->", re.S)
_WHOLE_FILE = 0
_EVERY_RULE = "*"
_LONGEST_COMMENT = 1000


@dataclass(frozen=True, order=True)
class Finding:
    """A `Violation` with the name of its rule. `path` is relative to the checked folder."""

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


def unsuppressed(tree: Tree, findings: Iterable[Finding]) -> list[Finding]:
    """The findings that no `selfmod-ignore` comment silences, sorted."""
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
    """Each line and rule that is silenced. A comment on a line of its own covers the next too."""
    text = document.text
    if "selfmod-ignore" not in text:
        return set()
    silenced: set[tuple[int, str]] = set()
    visible = document.visible.split("\n")
    line, counted = 1, 0
    for start, end in document.asides:
        if found := _COMMENT.match(text, start, min(end, start + _LONGEST_COMMENT)):
            line += text.count("\n", counted, end)
            counted = end
            lines = [_WHOLE_FILE] if found[1] else [line]
            if visible[line - 1].isspace():
                lines.append(line + 1)
            rules = found[2].replace(",", " ").split() or [_EVERY_RULE]
            silenced.update((number, rule) for number in lines for rule in rules)
    return silenced


@dataclass(frozen=True, order=True)
class _Accepted:
    """A finding in the baseline. It has no line number, so it outlasts lines that move."""

    path: str
    rule: str
    cause: str

    @classmethod
    def of(cls, finding: Finding) -> "_Accepted":
        return cls(finding.path, finding.rule, finding.cause)


@dataclass(frozen=True)
class _Baseline:
    findings: list[_Accepted]


def read_baseline(root: Path) -> Counter[_Accepted]:
    """The baseline: the findings that have been accepted, so that only new ones are reported."""
    path = root / BASELINE_FILE
    if not os.path.lexists(path):  # so that most checks need not import msgspec
        return Counter()
    try:
        baseline = load_record(path, _BASELINE_FORMAT, _Baseline)
    except RecursionError as error:
        raise SetupError(f"{path} is damaged. Restore it or delete it.") from error
    return Counter(baseline.findings if baseline else ())


def write_baseline(root: Path, findings: Iterable[Finding]) -> None:
    """Makes these the baseline: sorted and one to a line, so that a diff shows what is new."""
    entries = map(asdict, sorted(map(_Accepted.of, findings)))
    lines = ",".join(f"\n  {json.dumps(entry, ensure_ascii=False)}" for entry in entries)
    text = f'{{\n "format": {_BASELINE_FORMAT},\n "findings": [{lines}\n ]\n}}\n'
    replace_file(root / BASELINE_FILE, text.encode(errors="backslashreplace"))


def new_among(findings: Iterable[Finding], accepted: Counter[_Accepted]) -> list[Finding]:
    """The findings that the baseline lacks. An entry hides one, so a second like it is new."""
    left, new = accepted.copy(), []
    for finding in findings:
        key = _Accepted.of(finding)
        left[key] -= 1
        if left[key] < 0:
            new.append(finding)
    return new


def totals(findings: Sequence[Finding]) -> str:
    if not findings:
        return "No findings."
    errors = sum(finding.severity == "error" for finding in findings)
    return f"{count(errors, 'error')} and {count(len(findings) - errors, 'warning')}."


def as_json(findings: Sequence[Finding]) -> str:
    fields = "rule", "severity", "path", "line", "message"
    listed = [{name: getattr(finding, name) for name in fields} for finding in findings]
    return json.dumps({"schema": JSON_SCHEMA, "findings": listed})


def as_sarif(findings: Sequence[Finding], root: Path) -> str:
    """The report, with paths from the repository's root: code scanning ignores any other base."""
    top = top_of(root) or root
    rules = [{"id": rule.name, "shortDescription": {"text": rule.summary}} for rule in RULES]
    run = {
        "tool": {"driver": {"name": "selfmod", "version": __version__, "rules": rules}},
        "originalUriBaseIds": {"SRCROOT": {"uri": top.as_uri().removesuffix("/") + "/"}},
        "results": [_sarif_result(finding, root.relative_to(top)) for finding in findings],
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1)


def _sarif_result(finding: Finding, folder: Path) -> dict[str, object]:
    uri = quote(os.fsencode(folder / finding.path))
    place = {
        "artifactLocation": {"uri": uri, "uriBaseId": "SRCROOT"},
        "region": {"startLine": max(finding.line, 1)},
    }
    return {
        "ruleId": finding.rule,
        "ruleIndex": [rule.name for rule in RULES].index(finding.rule),
        "level": finding.severity,
        "message": {"text": finding.message},
        "locations": [{"physicalLocation": place}],
    }
