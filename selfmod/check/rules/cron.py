"""Reading cron entries, and the rule `cron-payload`: an entry only points to a spec.

Entries come from a crontab, or from JSON, YAML, TOML or Markdown with "cron" in its path.
"""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from selfmod.check.markdown.document import Document, quoted, vocabulary, words_of
from selfmod.check.paths import escapes, paths_in
from selfmod.check.rules.scope import CheckScope, Severity, Violation
from selfmod.check.tree import ARCHIVE, Tree

CRONTAB = "operations/crontab"
_USUAL_FILES = CRONTAB, "cron/jobs.json"  # looked for without listing the tree
_NAMED = re.compile(r"(?<![a-z])cron(?:tabs?|s|jobs?)?(?![a-z])", re.IGNORECASE)
_PAST = re.compile(r"/runs/|backup|snapshot|20\d\d-?\d\d-?\d\d")
_STRUCTURED = (".json", ".yaml", ".yml", ".toml")
_FIELD = r"[\d*][\d*/,-]{0,80}"
_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun"
_NAME_FIELD = rf"(?:[\d*/,?-]|{_NAMES}){{1,80}}"
_WHEN = re.compile(
    rf"(?<![\w*/,-])(?:(?:{_FIELD}[ \t]+){{3}}{_NAME_FIELD}[ \t]+{_NAME_FIELD}"
    r"|@(?:hourly|daily|midnight|weekly|monthly|yearly|annually|reboot))(?![\w/-])",
    re.IGNORECASE,
)
_PAYLOADS = ["payload", "message", "prompt", "text", "task", "instructions", "command", "spec"]
_LABELLED = re.compile(rf"(?i)\b(?:{'|'.join(_PAYLOADS)})[*\"']*:[*\s]*")
_BROKEN = object()
_POINTING = vocabulary(
    """read follow run execute see load open do it its the a and then in at per as from to spec
    instructions steps file there exactly described what says please now"""
)
_SPARE_WORDS = 6  # enough for a label or an argument
_RANGES = ((0, 59), (0, 23), (1, 31), (1, 12), (0, 7))
_SCRIPT = re.compile(r"[~./$]|(?:cd|bash|sh|python3?|node|git|find|rsync|curl) |\S+\.(?:sh|py)\b")
_POINT = "Move the behaviour to a README.md under `operations/`, and leave only that path here."


@dataclass(frozen=True)
class CronEntry:
    """One scheduled job.

    `when` is empty if it is no cron expression. `spec` is from the root, and may not exist.
    """

    path: str
    line: int
    when: str
    zone: str
    spec: str
    payload: str


_Raw = tuple[int, str, str, str]  # line, when, zone, payload


def is_cron_file(path: str) -> bool:
    suffix = posixpath.splitext(path)[1]
    readable = suffix in (*_STRUCTURED, "", ".md", ".txt", ".cron", ".crontab", ".tab")
    past = path.startswith((f"{ARCHIVE}/", "memory/")) or _PAST.search(path)
    manual = path.startswith("docs/") and suffix == ".md"
    return readable and not past and not manual and bool(_NAMED.search(path))


def entries(tree: Tree, paths: Iterable[str] | None = None) -> list[CronEntry]:
    """The entries in those of the files that are cron files, by default of the whole tree."""
    found = []
    for path in tree.files if paths is None else paths:
        if "cron" in path.lower() and is_cron_file(path) and (document := tree.document(path)):
            found += [
                CronEntry(path, line, when, zone, _spec(tree, path, payload), payload)
                for line, when, zone, payload in _read(document)
            ]
    return found


def payloads(scope: CheckScope) -> Iterator[Violation]:
    tree = scope.tree
    paths = scope.files if scope.touched is None else {*scope.files, *_USUAL_FILES}
    files = [path for path in paths if "cron" in path.lower() and is_cron_file(path)]
    for document in scope.read(files):
        if _is_broken(document):
            cause = "This cannot be parsed, so its entries are not checked."
            yield Violation(document.path, 1, cause, "Correct its syntax.")
    for entry in entries(tree, files):
        if fault := _fault(tree, entry):
            severity, cause, cure = fault
            yield Violation(entry.path, entry.line, cause, cure, severity)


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


def _is_broken(document: Document) -> bool:
    structured = document.path.endswith(_STRUCTURED) and bool(document.text.strip())
    return structured and _parsed(document) is _BROKEN


def _read(document: Document) -> Iterator[_Raw]:
    if document.path.endswith(_STRUCTURED):
        return _structured(document)
    return _markdown(document) if document.path.endswith(".md") else _crontab(document)


def _spec(tree: Tree, source: str, payload: str) -> str:
    """The spec that a payload points to, or ""."""
    whole = re.fullmatch(r"operations/[^.]+\.md", payload)
    written = [payload] if whole else paths_in(payload[:5000])
    paths = [re.sub(r"^.*/(?=operations/)", "", path) for path in written]
    paths = [path for path in paths if path.endswith(".md") or path.startswith("operations/")]
    paths = [path for path in paths if not path.startswith(("memory/", "docs/"))]
    if not paths:
        return ""
    path = posixpath.normpath(min(paths, key=lambda path: not path.startswith("operations/")))
    beside = posixpath.normpath(posixpath.join(posixpath.dirname(source), path))
    path = beside if tree.exists(beside) and not tree.exists(path) else path
    return f"{path}/README.md" if tree.is_dir(path) else path


def _crontab(document: Document) -> Iterator[_Raw]:
    zone = ""
    for number, written in enumerate(document.text.split("\n"), 1):
        line = re.split(r"(?:^|\s)#", written, maxsplit=1)[0].strip()
        if setting := re.fullmatch(r"(\w+) ?= ?(.*)", line):
            zone = setting[2].strip("\"'") if setting[1] == "CRON_TZ" else zone
        elif when := _WHEN.match(line):
            yield number, " ".join(when[0].split()), zone, line[when.end() :].strip()
        elif line and document.path == CRONTAB:
            yield number, "", zone, line


def _markdown(document: Document) -> Iterator[_Raw]:
    lines = document.text.split("\n")
    for at, line in enumerate(lines):
        if not (when := _WHEN.search(line[:300])) or set(when[0]) <= set("* "):
            continue
        below = []
        for later in lines[at + 1 : at + 40]:
            if later.startswith("#") or _WHEN.search(later[:300]):
                break
            below.append(later)
        rest, section = line[when.end() :].strip(" `|:*\"',-\u2013\u2014→)"), "\n".join(below)
        if label := _LABELLED.search(section):
            payload = section[label.end() :]
        elif len(rest.split()) > 3 or paths_in(rest):
            payload = rest
        else:  # under operations/, the rest of the file may be the spec itself
            spec = document.path.startswith("operations/") and not line.startswith("#")
            payload = "" if spec else section
        if payload := payload.strip("`-\n |>"):
            yield at + 1, when[0], "", payload


def _parsed(document: Document) -> object:
    try:
        if document.path.endswith(".json"):
            return json.loads(document.text)
        if document.path.endswith(".toml"):
            import tomllib

            return tomllib.loads(document.text)
        import yaml

        try:
            return yaml.safe_load(document.text)
        except yaml.YAMLError:
            return _BROKEN
    except (ValueError, RecursionError):
        return _BROKEN


def _structured(document: Document) -> Iterator[_Raw]:
    text, position, line = document.text, 0, 1
    waiting, seen = [_parsed(document)], set()
    while waiting:
        node = waiting.pop()
        if not isinstance(node, Mapping | list) or id(node) in seen:  # YAML can hold loops
            continue
        seen.add(id(node))
        payload = _first(node, _PAYLOADS) or _first(_part(node, "payload"), _PAYLOADS)
        if not isinstance(node, Mapping) or not payload:
            waiting += reversed(list(node.values() if isinstance(node, Mapping) else node))
        elif node.get("enabled") is not False:
            start = re.split(r"[^ -~]|[\"'\\]", payload.strip()[:40])[0]
            if (found := text.find(start, position)) >= 0:
                line, position = line + text.count("\n", position, found), found + len(start)
            schedule = _part(node, "schedule")
            when = _first(schedule, ["expr", "cron"]) or _first(node, ["schedule", "cron", "when"])
            zone = _first(schedule, ["tz", "timezone"]) or _first(node, ["tz", "timezone"])
            yield line, when if _WHEN.fullmatch(when) else "", zone, payload.strip()


def _part(node: object, key: str) -> object:
    return node.get(key) if isinstance(node, Mapping) else None


def _first(node: object, keys: list[str]) -> str:
    return next((value for key in keys if isinstance(value := _part(node, key), str)), "")
