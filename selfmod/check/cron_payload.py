"""The rule `cron-payload`."""

import re
from collections.abc import Iterable, Iterator

from selfmod.check import cron
from selfmod.check.cron import CRONTAB, CronEntry
from selfmod.check.finding import Finding, Severity
from selfmod.check.patterns import escapes
from selfmod.check.sentences import quoted, vocabulary, words_of
from selfmod.check.tree import Tree

_POINTING = vocabulary(
    """read follow run execute see load open do it its the a and then in at per as from to spec
    instructions steps file there exactly described what says please now"""
)
_SPARE_WORDS = 6  # enough for a label or an argument
_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_SCRIPT = re.compile(r"[~./$]|(?:cd|bash|sh|python3?|node|git|find|rsync|curl) |\S+\.(?:sh|py)\b")
_POINT = "Move the behaviour to a README.md under `operations/`, and leave only that path here."


def findings(tree: Tree, paths: Iterable[str]) -> Iterator[Finding]:
    files = [path for path in paths if "cron" in path.lower() and cron.is_cron_file(path)]
    for path in files:
        if (document := tree.document(path)) and cron.is_broken(document):
            cause = "This cannot be parsed, so its entries are not checked."
            yield Finding(path, 1, "cron-payload", "warning", cause, "Correct its syntax.")
    for entry in cron.entries(tree, files):
        if fault := _fault(tree, entry):
            yield Finding(entry.path, entry.line, "cron-payload", *fault)


def _fault(tree: Tree, entry: CronEntry) -> tuple[Severity, str, str] | None:
    ours = entry.path == CRONTAB
    severity: Severity = "error" if ours else "warning"
    said = quoted(entry.payload)
    if ours and not _is_schedule(entry.when):
        cure = "Write `MIN HOUR DAY MONTH WEEKDAY SPEC` or `@daily SPEC`."
        return "error", f"The entry {said} has no valid schedule.", cure
    if (
        not ours
        and _SCRIPT.match(entry.payload)
        and not re.search(r"[\"'](?:\w+,? ){4}", entry.payload)
    ):
        return None
    if not entry.spec:
        return severity, f"The payload {said} points to no spec.", _POINT
    certain = ours or entry.spec.startswith("operations/")
    brief = len(entry.payload) < 200 and not escapes(entry.spec)
    if not tree.exists(entry.spec) and (certain or brief):
        cause = f"This entry points to `{entry.spec}`, which does not exist."
        return "error" if certain else "warning", cause, "Correct the path, or remove the entry."
    prose = " ".join(
        word for word in entry.payload.split() if "/" not in word and ".md" not in word
    )
    if sum(word not in _POINTING for word in words_of(prose)) > _SPARE_WORDS:
        return severity, f"The payload {said} holds behaviour, not only a pointer.", _POINT
    return None


def _is_schedule(when: str) -> bool:
    if when.startswith("@"):
        return when != "@reboot"
    return bool(when) and all(
        low <= int(number) <= high
        for field, (low, high) in zip(when.split(), _RANGES, strict=True)
        for number in re.findall(r"(?<![/\d])\d+", field)
    )
