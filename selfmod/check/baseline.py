"""Findings that have been accepted, so that only new ones are reported."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from selfmod.check.finding import Finding
from selfmod.errors import SetupError
from selfmod.storage import read_record, replace_file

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
