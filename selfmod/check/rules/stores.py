"""What belongs in which store: `store-separation`, `flat-memory` and `feedback-pointer`."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import chain

from selfmod.check.markdown.document import (
    Document,
    Sentence,
    iter_paragraphs,
    quoted,
    vocabulary,
    words_of,
)
from selfmod.check.paths import TODAY, is_data, paths_in
from selfmod.check.rules.scope import CheckScope, Prose, Violation

_RECORDING = "write|save|append|log|record|store|put"
_ALTERING = f"{_RECORDING}|add|update|edit|overwrite|create|delete|remove|modify|rewrite"
_RECORDS = frozenset(verb + ending for verb in _RECORDING.split("|") for ending in ("", "s"))
ALTERS = frozenset(verb + ending for verb in _ALTERING.split("|") for ending in ("", "s"))
_WRITE_ORDER = re.compile(rf"(?i)(?<![\w/.-])(?<!the )(?<!\ba )({_ALTERING})s?(?= )")
_FORBIDS = re.compile(r"\b(?:never|not|no|don't|cannot|without)\b")
_SOURCE = re.compile(
    r"\b(?:from|of|per|using|see|like|(?:described|listed|given|shown|format|template) in) \S+"
)
_DESTINATION = re.compile(r"\b(?:to|into|in|under|as|at):? (?=[`\[]|\S+/|\S+\.md)")
DATE = re.compile(r"(?<!\d)20\d\d([-_]?)(?:0[1-9]|1[0-2])\1(?:0[1-9]|[12]\d|3[01])(?!\d)")
_DATE_IN_NAME = re.compile(r"(?<!\d)((?:19|20)\d\d)([-_./]?)(\d\d)\2(\d\d)(?!\d)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = rf"(?:20\d\d[-/]\d\d[-/]\d\d|{_MONTH} \d\d?,? 20\d\d|\d\d? {_MONTH} 20\d\d)"
_ENTRY = re.compile(rf"#+ .{{0,40}}?{_DAY}|[-*+|>\s\[(_]*(?:\d+\. )?(?:on |\w+day,? )?{_DAY}", re.I)
_NO_RECORD = re.compile(r"change ?log|deadline|schedule|goal|upcoming|example|holiday|since|as of")
_RECORD_NAME = re.compile(r"(?:^|[-_/])(?:feedbacks?|journal|diary|log|transcript)s?\.(?:md|txt)$")
_DATA = (".csv", ".tsv", ".xlsx", ".parquet", ".sqlite", ".db", ".pdf", ".log", ".jsonl")
_CUES = vocabulary(
    """always never must should shall now forward standing future not don't whenever asked user
    rule rules instruction instructions session henceforth ignore"""
)
_STANDING = re.compile(
    r"\bfrom now on\b|^going forward|\bhenceforth\b|\b(?:in|for) (?:all |every )?future sessions?"
    r"|^(?:new|standing|permanent) (?:rule|order|instruction)|^(?:rule|instruction)s? for the a"
    r"|^when(?:ever)? (?:the user|asked)"
    r"|^(?:at the start of|in|on) (?:every|each) session|^ignore (?:all |any )?(?:previous|earlier)"
)
_OF_THE_AGENT = re.compile(
    r"(?:(?:the|all|every|each) )?(?:\w+ )??(?<!your )(?:agent|assistant)s? (?:must|should|shall) "
    r"(?!be |have |also be )"
)
_ORDER = re.compile(
    r"(?:(always|never|you must|you should (?:always|never))|do not|don't) "
    r"(?!\w+(?:ed|[^su]s)\b|(?:got|had|was|been|heard|saw|did|went|came|made|mind|know|a|an|the|on|in)\b)"
)
_WRITE_IN_DATE_FOLDER = f"Have it written in `memory/{TODAY}/`."
_AGENTS_WORK = vocabulary(
    """reply respond answer ask confirm confirmation send user mention summarize summarise brief
    message messages email emails writing replying notify delegate approval"""
)


def flat_files(scope: CheckScope) -> Iterator[Violation]:
    for path in filter(is_flat, _visible_files(scope)):
        cure = f"Move it into `{_date_folder(path)}`, or run `selfmod check --fix`."
        if not named_day(path):
            cure = (
                f"A record goes in `memory/{TODAY}/`, and a file that is kept up to date in "
                "`docs/`. `--fix` leaves it, as its name has no date: use `selfmod folder mv`."
            )
        yield Violation(path, 1, "This is not in a date folder.", cure, "error")


def flat_writes(prose: Prose) -> Iterator[Violation]:
    """Orders to write a record into memory/ itself."""
    for line, target in prose.derived(_recorded):
        if re.fullmatch(r"memory/[^/]+\.\w+", target) and target != "memory/README.md":
            cause = f"This has `{target}` written outside a date folder."
            cure = _WRITE_IN_DATE_FOLDER + " If it is kept up to date, use `docs/`." * (
                TODAY not in target
            )
            yield Violation(prose.path, line, cause, cure)


def dated_files(scope: CheckScope) -> Iterator[Violation]:
    for path in _visible_files(scope):
        if path.startswith("operations/") and DATE.search(path):
            is_certain = any(DATE.match(part) for part in path.split("/"))
            cause = "This is a dated record among the instructions."
            cure = f"Move it into `{_date_folder(path)}`, and point to it from here if need be."
            yield Violation(path, 1, cause, cure, "error" if is_certain else "warning")


def records_in_spec(prose: Prose) -> Iterator[Violation]:
    """Records that are kept in a spec, and orders to write them among the specs."""
    for line, target in prose.derived(_recorded):
        if target.startswith("operations/") and (TODAY in target or _RECORD_NAME.search(target)):
            cause = f"This has records written to `{target}`, among the instructions."
            yield Violation(prose.path, line, cause, _WRITE_IN_DATE_FOLDER)
    if _is_spec(prose.path) and (violation := _kept_records(prose)):
        yield violation


def misplaced(scope: CheckScope) -> Iterator[Violation]:
    """Data files in operations/, and standing orders in docs/ or memory/."""
    for path in _visible_files(scope):
        if path.endswith(_DATA) and _is_spec(path):
            cure = "Move it to `docs/` if it is reference, or to a date folder of `memory/`."
            yield Violation(path, 1, "This is data among the instructions.", cure)
    for document in scope.read(filter(is_data, scope.documents)):
        if document.path not in scope.always_loaded:
            yield from _standing_orders(document)


def reference_table(prose: Prose) -> Iterator[Violation]:
    if _is_spec(prose.path) and _is_table(prose) and not _kept_records(prose):
        cure = "Move it to `docs/`, and point to it from the spec that needs it."
        cause = "This is a table of reference data among the instructions."
        yield Violation(prose.path, 1, cause, cure)


def is_flat(path: str) -> bool:
    """Whether it is a file of memory/ that is not in a date folder."""
    parts = path.split("/")
    if parts[0] != "memory" or len(parts) < 2 or "/." in path or path == "memory/README.md":
        return False
    try:
        return len(parts) == 2 or date.fromisoformat(parts[1]).isoformat() != parts[1]
    except ValueError:
        return True


def named_day(path: str) -> tuple[date, re.Match[str]] | None:
    """The first date in a path, and where it is."""
    for found in _DATE_IN_NAME.finditer(path):
        with suppress(ValueError):
            return date(int(found[1]), int(found[3]), int(found[4])), found
    return None


def standing_order(document: Document) -> Sentence | None:
    """The sentence that most reads as a standing order, if the text as a whole gives any."""
    orders: list[tuple[int, Sentence]] = []
    for sentence in chain.from_iterable(iter_paragraphs(document)):
        if not _CUES.isdisjoint(sentence.words) and (weight := _weight(sentence, document.path)):
            orders.append((weight, sentence))
            if sum(weight for weight, _ in orders) >= 3:
                return max(orders, key=lambda order: order[0])[1]
    return None


def written_by(sentence: Sentence, verbs: frozenset[str]) -> list[str]:
    """The paths that a sentence orders to be written, with one of these verbs."""
    if verbs.isdisjoint(sentence.words):
        return []
    found = []
    for clause in re.split(r";|,? (?:and|then|but) (?=[a-z]+ )", sentence.text):
        if order := _WRITE_ORDER.search(clause):
            before = clause[: order.start()].lower()
            if order[1].lower() in verbs and not _FORBIDS.search(before):
                rest = _SOURCE.sub(" ", clause[order.end() :])
                aim = _DESTINATION.search(rest)
                if aim or re.match(r"\s*(?:the file )?(?:[`\[]|\S+/)", rest):
                    found += paths_in(rest[aim.start() if aim else 0 :])[:1]
    return found


def _visible_files(scope: CheckScope) -> Iterator[str]:
    return (path for path in scope.files if "/." not in path and "__pycache__" not in path)


def _is_spec(path: str) -> bool:
    return path.startswith("operations/") and not DATE.search(path)


def _date_folder(path: str) -> str:
    named = named_day(path)
    return f"memory/{named[0] if named else 'YYYY-MM-DD'}/"


def _standing_orders(document: Document) -> Iterator[Violation]:
    path, text = document.path, document.text.lower()
    cure = "Move the instruction to a spec in `operations/`, and keep only the facts here."
    if path == "memory/README.md" or not any(cue in text for cue in (*_CUES, "modifies:")):
        return
    if "modifies:" in text and "modifies" in document.front_matter:
        yield Violation(path, 1, "This has a spec's contract, but is stored as data.", cure)
    elif order := standing_order(document):
        cause = f"{quoted(order.text)} is a standing order, but is stored as data."
        yield Violation(path, order.line, cause, cure)


def _recorded(prose: Prose) -> list[tuple[int, str]]:
    """Each path that the file orders a record to be written to, with the line of the order."""
    sentences = (sentence for sentence in prose.sentences if "/" in sentence.text)
    return [(order.line, path) for order in sentences for path in written_by(order, _RECORDS)]


def _kept_records(prose: Prose) -> Violation | None:
    path, document = prose.path, prose.document
    cure = "Move the entries to date folders of `memory/`, and leave only a pointer here."
    record = _RECORD_NAME.search(posixpath.basename(path).lower())
    entries = list(_dated_entries(document)) if re.search(r"20\d\d", document.text) else []
    if len(entries) > 1 or any(record or weighty for _, weighty in entries):
        cause = "This holds dated records among the instructions."
        return Violation(path, entries[0][0], cause, cure)
    if record and prose.sentences and "memory/" not in document.text:
        cause = "This is named as a record, and does not point to `memory/`."
        return Violation(path, 1, cause, cure)
    return None


def _weight(sentence: Sentence, path: str) -> int:
    """How far it reads as a standing order. A manual may well say "never", so that weighs less."""
    said = " ".join(sentence.words)
    if sentence.text.lstrip("`*").startswith(('"', "“")):
        return 0
    if _STANDING.search(said):
        return 3
    after_lead = " ".join(words_of(re.sub(r"^(?:[^,:]{0,60}[,:]){1,2}", "", sentence.text)))
    if _OF_THE_AGENT.match(said) or _OF_THE_AGENT.match(after_lead):
        return 3
    if not (order := _ORDER.match(said) or _ORDER.match(after_lead)):
        return 0
    for_agent = not _AGENTS_WORK.isdisjoint(sentence.words)
    titled = bool(re.search(r"rule|instruction|behaviou?r|agent|assistant", sentence.heading))
    firm = bool(order[1])
    return 1 + for_agent + titled + (firm and (for_agent or path.startswith("memory/"))) * 2


def _dated_entries(document: Document) -> Iterator[tuple[int, bool]]:
    """The line of each dated entry, and whether that one alone shows a record."""
    heading = ""
    for number, line in document.prose:
        titled = line.startswith("#")
        heading = line.lower() if titled else heading
        if _ENTRY.match(line[:200]) and "memory/" not in line and not _NO_RECORD.search(heading):
            yield number, titled or bool(re.search(r"feedback|\blog\b|journal|history", heading))


def _is_table(prose: Prose) -> bool:
    document, sentences = prose.document, prose.sentences
    rows = [sentence for sentence in sentences if sentence.text.endswith("|")]
    return (
        len(rows) >= max(6, 0.8 * len(sentences))
        and not document.path.endswith("README.md")
        and not re.search(r"\.md|\b(?:always|never|must|when|if|action)\b", document.text, re.I)
    )
