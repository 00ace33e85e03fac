"""Findings as a line of totals, as JSON and as SARIF."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from selfmod import __version__
from selfmod.check.finding import Finding
from selfmod.check.rules import RULES
from selfmod.text import count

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
