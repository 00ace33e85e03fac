"""The records against the source. Auditing changes nothing; `reconcile` acts on what it found."""

from dataclasses import dataclass, field, replace

from selfmod.errors import SelfmodError, explain
from selfmod.sweep.checkout import Checkout
from selfmod.sweep.commits import CommitLog
from selfmod.sweep.journal import Journal, JournalEntry
from selfmod.sweep.records import BrokenRecord, Head, seconds_of
from selfmod.sweep.sources.interface import Item, Listed, SourceDown
from selfmod.sweep.sweep import Sweep

FINDINGS = (
    "never_reviewed",
    "changed",
    "commented",
    "amended",
    "touched_by_commit",
    "reopened",
    "closed_elsewhere",
    "deleted",
)


@dataclass
class Audit:
    """How the records differ from the source. `found` has the items under each of FINDINGS."""

    listed: dict[str, Listed]
    fault: str  # why it is incomplete, if it is
    heads: dict[str, Head] = field(default_factory=dict)  # of the listed items
    found: dict[str, list[str]] = field(default_factory=lambda: {name: [] for name in FINDINGS})
    problems: dict[str, str] = field(default_factory=dict)
    touched: dict[str, str] = field(default_factory=dict)  # a new version, with nothing new in it
    log: CommitLog | None = None  # the checkout's, unless there is none or git cannot read it
    commits: dict[str, list[str]] = field(default_factory=dict)  # a line for each, by item


def audit(sweep: Sweep) -> Audit:
    """Compare each record with its item. One that cannot be read is among the `problems`."""
    listing, records = sweep.reader.listing(), sweep.records
    result = Audit(listing.items, listing.fault)
    try:
        result.log = commit_log(sweep)
    except SelfmodError as error:
        result.problems["The checkout"] = explain(error)
    recorded, closed = records.names(records.open), records.names(records.closed)
    unlisted = set() if listing.fault else recorded - listing.items.keys()
    try:
        for item in sorted({*listing.items, *unlisted}, key=in_order):
            try:
                if item in recorded and item in closed:
                    raise BrokenRecord("It has a record in both items/ and closed/. Remove one.")
                if item in unlisted:
                    _confirm_gone(sweep, result, item)
                elif item in closed:
                    _confirm_reopened(sweep, result, item)
                else:
                    _compare(sweep, result, listing.items[item], item in recorded)
            except SourceDown:
                raise
            except (SelfmodError, OSError) as error:
                result.problems[item] = explain(error)
    except SourceDown as error:
        result.fault = str(error)
    return result


def commit_log(sweep: Sweep) -> CommitLog | None:
    """The checkout's history as it is now, if there is a checkout. Raises SelfmodError."""
    return CommitLog(Checkout(sweep)) if sweep.settings.checkout else None


def in_order(item: str) -> tuple[int, str]:
    """A key that sorts numbers by their value, and before names."""
    return len(item) if item.isdecimal() else 99, item


def _confirm_gone(sweep: Sweep, result: Audit, item: str) -> None:
    """Fetch an unlisted item, since a listing can skip one when another is closed meanwhile."""
    if (now := sweep.reader.fetch(item)) is None:
        result.found["deleted"].append(item)
    elif now.state != "open":
        result.found["closed_elsewhere"].append(item)


def _confirm_reopened(sweep: Sweep, result: Audit, item: str) -> None:
    """Fetch an item that is listed though its record is closed, since a listing can be behind."""
    record, now = sweep.records.read(item, is_closed=True), sweep.reader.fetch(item)
    if record and now and now.state == "open":
        result.heads[item] = record.head
        result.found["reopened"].append(item)


def _compare(sweep: Sweep, result: Audit, listed: Listed, is_recorded: bool) -> None:
    record = sweep.records.read(listed.id) if is_recorded else None
    head = record.head if record else Head()
    if not head.reviewed:
        result.found["never_reviewed"].append(listed.id)
    elif head.version != listed.version and (now := sweep.reader.fetch(listed.id)):
        for finding in (news := news_in(now, head)):
            result.found[finding].append(listed.id)
        if now.state == "open" and not head.hold and was_reopened(sweep, listed.id, head):
            result.found["reopened"].append(listed.id)
        elif not news:
            result.touched[listed.id] = now.version
    if record and head.reviewed and record.notes_mark != head.notes:
        result.found["amended"].append(listed.id)
    if record and result.log:
        start = f"{listed.title} {listed.start or ''}"
        if commits := result.log.news_for(listed.id, record, start):
            result.commits[listed.id] = commits
            result.found["touched_by_commit"].append(listed.id)
    result.heads[listed.id] = head


def was_reopened(sweep: Sweep, item: str, head: Head) -> bool:
    """Whether it was reopened since the last activity that a review saw, even between audits."""
    return sweep.reader.reopened_since(item, seconds_of(head.active))


def news_in(item: Item, head: Head) -> list[str]:
    """Which of "changed" and "commented" hold since its review."""
    # Of a thread that is cut short, only the version can tell.
    is_commented = item.thread_mark != head.thread or (item.is_cut and item.version != head.version)
    return ["changed"] * (item.content_mark != head.content) + ["commented"] * is_commented


def reconcile(sweep: Sweep, result: Audit) -> None:
    """Make the records follow their items. One that a person reopened is never closed again."""
    records = sweep.records
    with sweep.locked():
        journal = Journal(sweep.root)
        gone = [] if result.fault else result.found["closed_elsewhere"] + result.found["deleted"]
        for item in (*gone, *result.found["reopened"], *result.touched):
            try:
                if item in result.touched:
                    if record := records.read(item):
                        head = replace(record.head, version=result.touched[item])
                        records.write(item, replace(record, head=head))
                elif item in result.heads:
                    record_reopened(sweep, journal, item)
                elif (records.open / f"{item}.md").exists():
                    record_closed(sweep, journal, item)
            except SelfmodError as error:
                result.problems[item] = str(error)


def record_closed(sweep: Sweep, journal: Journal, item: str) -> None:
    """Move the record of an item that is found closed or deleted into closed/."""
    if (last := journal.latest.get(item)) and last.step == "begun":  # it was ours, before a crash
        journal.add(JournalEntry(item, "closed", last.leans_on, last.kept))
    sweep.records.move(item, to_closed=True)


def record_reopened(sweep: Sweep, journal: Journal, item: str) -> None:
    """Move the record of an item that is open again into items/, and put it on hold."""
    if sweep.records.read(item, is_closed=True):
        sweep.records.move(item, to_closed=False)
    if record := sweep.records.read(item):
        head = replace(record.head, hold=True, confirmed=False, recipe="")
        sweep.records.write(item, replace(record, head=head))
    journal.add(JournalEntry(item, "reopened"))
