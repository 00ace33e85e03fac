"""Which of a program's reminders have come on this computer, so that each comes once.

A record has no id, so it is known by its `remind` and its text. Of those with one `remind`, a text
that appears just as another disappears is that record reworded. `ReminderMarks` is a stored format,
which holds digests and none of the user's words: see docs/formats.md.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from selfmod.errors import SetupError
from selfmod.git.lock import exclusive
from selfmod.program.grants import whole_code_digest
from selfmod.program.reminders import (
    DataRecord,
    TimeReader,
    UnreadableTime,
    timed_records,
)
from selfmod.program.version import LoadedVersion
from selfmod.source.values import Value
from selfmod.state.records import Records
from selfmod.state.trust import digest
from selfmod.storage import make_folder
from selfmod.timing import NEVER, Timing

MARKS = "reminders"
_STILL_NEWS = timedelta(days=1)  # one that arrives later than this, as by an import, does not come
_ZONE_MARGIN = timedelta(days=2)  # more than any two zones differ by
_LONGEST_WAIT = timedelta(hours=1)


@dataclass(frozen=True)
class Mark:
    """A reminder has come for every time up to `until`."""

    remind: str
    text: str
    until: datetime
    repeats: bool = False
    is_gone: bool = False  # from the program, to which an undo may bring it back


class DueReminder(NamedTuple):
    """A reminder whose time has come. Its `key` is the same each time that it repeats."""

    moment: datetime
    key: str
    text: str


@dataclass
class ReminderMarks:
    """One program's marks: of each repeat, and of each single reminder that has lately come."""

    since: datetime | None = None  # no single reminder from before this is still to come
    code: str = ""  # a digest of the code that the user last opened
    marks: list[Mark] = field(default_factory=list)

    def follow(self, records: Iterable[DataRecord], now: datetime) -> None:
        """Keep up with a new version, in which nothing comes yet."""
        self._keep(self._groups(records, now), now)

    def take_due(
        self, records: Iterable[DataRecord], now: datetime
    ) -> tuple[list[DueReminder], datetime]:
        """Mark the reminders that are due. Returns them in order, and when to ask again."""
        groups = self._groups(records, now)
        due = [reminder for group in groups for reminder in group.take_due(self._start(now), now)]
        self._keep(groups, now)
        self.since = now - _STILL_NEWS
        again = min([now + _LONGEST_WAIT, *(group.next_after(now) for group in groups)])
        return sorted(due, key=lambda reminder: reminder.moment), again

    def _start(self, now: datetime) -> datetime:
        return min(self.since or now, now - _STILL_NEWS)

    def _groups(self, records: Iterable[DataRecord], now: datetime) -> list["_Group"]:
        """A group for each readable `remind`, but for single times long past or far ahead."""
        first, last = self._start(now) - _ZONE_MARGIN, now + _ZONE_MARGIN
        first_day, last_day = str(first.date()), str(last.date())
        by_remind, marks = (
            defaultdict[Value, list[DataRecord]](list),
            defaultdict[str, list[Mark]](list),
        )
        for record in records:
            remind = record.remind
            if remind.kind == "str" or first_day <= remind.text[:10] <= last_day:
                by_remind[remind].append(record)
        for mark in self.marks:
            marks[mark.remind].append(mark)
        reader, groups = TimeReader(now), []
        for remind, alike in by_remind.items():
            with suppress(UnreadableTime):
                when, name = reader.read(remind), _short_digest(remind.text)
                if isinstance(when, Timing) or first < when < last:
                    groups.append(_Group(name, when, alike, marks[name]))
        return groups

    def _keep(self, groups: list["_Group"], now: datetime) -> None:
        """Keep the groups' marks, and for a while those of the single reminders that have gone."""
        self.since = self._start(now)
        kept = [mark for group in groups for mark in group.marks(now)]
        singles = (replace(mark, is_gone=False) for mark in self.marks if not mark.repeats)
        gone = (Counter(singles) - Counter(kept)).elements()
        oldest = self.since - _ZONE_MARGIN
        self.marks = kept + [replace(mark, is_gone=True) for mark in gone if mark.until > oldest]


class _Group:
    """The records that have one `remind`, each with the time up to which it has come, if it has."""

    def __init__(
        self, name: str, when: datetime | Timing, records: list[DataRecord], marks: list[Mark]
    ) -> None:
        if isinstance(when, Timing):  # one that is done has no mark, and must take no other's
            records = [record for record in records if not record.is_done]
        self._name, self._when, self._records = name, when, records
        self._texts = [_short_digest(record.text) for record in records]
        by_text = defaultdict[str, list[Mark]](list)
        for mark in marks:
            by_text[mark.text].append(mark)
        own = [by_text[text].pop(0) if by_text[text] else None for text in self._texts]
        reworded = (mark for left in by_text.values() for mark in left if not mark.is_gone)
        paired = (mark or next(reworded, None) for mark in own)
        self._untils = [mark.until if mark else None for mark in paired]

    def take_due(self, since: datetime, now: datetime) -> Iterator[DueReminder]:
        missed = {until: self._missed(until, since, now) for until in set(self._untils)}
        seen = Counter[str]()
        for at, (record, text) in enumerate(zip(self._records, self._texts, strict=True)):
            seen[text] += 1
            if (moment := missed[self._untils[at]]) and not record.is_done:
                self._untils[at] = moment
                key = _short_digest(f"{self._name} {text} {seen[text]}")
                yield DueReminder(moment, key, record.text)

    def next_after(self, now: datetime) -> datetime:
        if isinstance(self._when, Timing):
            return self._when.next_after(now)
        return self._when if self._when > now else NEVER

    def marks(self, now: datetime) -> Iterator[Mark]:
        """A repeat counts from now if it is new, or was marked while the clock was far ahead."""
        for text, until in zip(self._texts, self._untils, strict=True):
            if isinstance(self._when, Timing):
                start = until if until and until < now + _STILL_NEWS else now
                yield Mark(self._name, text, start, repeats=True)
            elif until:
                yield Mark(self._name, text, until)

    def _missed(self, until: datetime | None, since: datetime, now: datetime) -> datetime | None:
        """The last time for which a record has yet to remind."""
        when = self._when
        if isinstance(when, datetime):
            return when if until is None and since < when <= now else None
        return when.latest_by(now) if until and when.next_after(until) <= now else None


@contextmanager
def editing_marks(program: Path) -> Iterator[ReminderMarks]:
    """Lock, read and then save a program's marks. To have them puts it on the daemon's list."""
    records = Records(program)
    make_folder(records.folder)
    with exclusive(records.folder / f"{MARKS}.lock"):
        marks = records.load(MARKS, ReminderMarks)
        before = replace(marks)
        yield marks
        if marks != before:
            records.save(MARKS, marks)


def track(
    program: Path, version: LoadedVersion | None, now: datetime, erases: bool = False
) -> None:
    """Note a program's latest version or, with none, only that there is such a program.

    If the version `erases` something, nothing stays of the records that are gone. A fault here
    must not fail a save: whoever delivers the reminders meets it too, and reports it.
    """
    with suppress(SetupError, OSError), editing_marks(program) as marks:
        marks.follow(timed_records(version) if version else (), now)
        marks.code = whole_code_digest(version) if version else ""
        if erases:
            marks.marks = [mark for mark in marks.marks if not mark.is_gone]


def marks_file(program: Path) -> Path:
    return Records(program).file(MARKS)


def _short_digest(text: str) -> str:
    return digest([text])[:8]
