"""Closing what is proven, and taking a close back. Nothing else here writes to the source."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import starmap
from typing import Literal

from selfmod.errors import SelfmodError, SetupError, explain
from selfmod.sweep.audit import (
    commit_log,
    in_order,
    news_in,
    record_closed,
    record_reopened,
    was_reopened,
)
from selfmod.sweep.commits import CommitLog
from selfmod.sweep.evidence import Evidence, Unproven
from selfmod.sweep.journal import Journal, JournalEntry
from selfmod.sweep.markdown import as_markdown
from selfmod.sweep.patches import WAITING, patch_state
from selfmod.sweep.protocol import Quote
from selfmod.sweep.records import Head, Record
from selfmod.sweep.sources.interface import Item, SourceDown, Writer
from selfmod.sweep.sweep import Sweep
from selfmod.sweep.verdict import obstacle_in_item

WITHDRAWN = "An automated review proposed closing this. That is withdrawn."
_REOPENED = "It was closed once, and someone reopened it."


@dataclass(frozen=True)
class Applied:
    """What was done about one proposed close, and why."""

    item: str
    outcome: Literal["closed", "would close", "kept", "failed"]
    reason: str


class Applier:
    """Closes items, or without `for_real` says what it would. Use it under the sweep's lock."""

    def __init__(self, sweep: Sweep, for_real: bool) -> None:
        self._sweep, self._for_real = sweep, for_real
        self._journal = Journal(sweep.root)
        self._evidence = Evidence(sweep, {}, shows_local_only=True)
        standing = self._journal.standing().values()
        self._closes = {entry.item: entry.leans_on for entry in standing}
        self._room = min(
            sweep.settings.max_closes,
            sweep.settings.max_closes_a_day - self._journal.closes_in_a_day(),
        )

    @cached_property
    def _writer(self) -> Writer:
        return self._sweep.source.writer()

    @cached_property
    def _log(self) -> CommitLog | None:
        return commit_log(self._sweep)

    def apply(self) -> Iterator[Applied]:
        """Take each proposed close in turn.

        One that was interrupted goes first. Then the newest, so the older of two duplicates stays.
        """
        records = self._sweep.records
        items = sorted(records.names(records.open), key=in_order, reverse=True)
        for item in sorted(items, key=lambda item: item not in self._closes):
            try:
                record = records.read(item)
                if record and (record.head.decision == "proposed_close" or item in self._closes):
                    yield self._apply(item, record)
            except (SelfmodError, OSError) as error:
                yield Applied(item, "failed", explain(error))
                if isinstance(error, SourceDown):
                    return

    def undo(self, name: str) -> None:
        """Reopen an item that this sweep closed, and put it on hold."""
        if not (entry := self._journal.standing().get(name)):
            raise SetupError(f"This sweep has no close of {name} to undo.")
        self._writer.reopen(name, entry.kept)
        record_reopened(self._sweep, self._journal, name)
        if item := self._sweep.reader.fetch(name):
            self._writer.comment(item, WITHDRAWN, may_add=False)

    def _apply(self, name: str, record: Record) -> Applied:
        head, is_resumed = record.head, name in self._closes
        obstacle = obstacle_in_record(self._sweep, name, record)
        obstacle = obstacle or "The cap on closes is reached." * (self._room <= 0)
        if obstacle and not is_resumed:
            return Applied(name, "kept", obstacle)
        item = self._sweep.reader.fetch(name)
        if item is None or item.state != "open":
            if self._for_real:
                record_closed(self._sweep, self._journal, name)
            return Applied(name, "kept", "It is closed already." if item else "It was deleted.")
        if (last := self._journal.latest.get(name)) and last.step in ("closed", "reopened"):
            obstacle = _REOPENED
        elif was_reopened(self._sweep, name, head):
            kept = self._give_up(item, _REOPENED)
            if self._for_real:
                record_reopened(self._sweep, self._journal, name)
            return kept
        if self._for_real and head.version == item.version and news_in(item, head):
            # A listing does not show an edited comment, and this lets the audit see it.
            self._sweep.records.write(name, replace(record, head=replace(head, version="")))
        obstacle = obstacle or self._obstacle_in(item, head)
        if obstacle := obstacle or self._obstacle_in_commits(name, record):
            return self._give_up(item, obstacle)
        if self._for_real and (obstacle := self._close(item, head)):
            return self._give_up(item, obstacle)
        self._closes[name], self._room = [*head.leans_on], self._room - 1
        return Applied(name, "closed" if self._for_real else "would close", head.comment)

    def _obstacle_in_commits(self, name: str, record: Record) -> str:
        if self._log and (commits := self._log.news_for(name, record, record.head.title)):
            return f"It is due for another review: commit {commits[0]}"
        return ""

    def _obstacle_in(self, item: Item, head: Head) -> str:
        if obstacle := obstacle_in_item(self._sweep.settings, item):
            return obstacle
        if news_in(item, head):
            return "It has changed since the review."
        try:
            self._evidence.check_quotes(starmap(Quote, head.evidence), item)
        except Unproven as doubt:
            return f"Its evidence no longer holds. {doubt}"
        return self._obstacle_among_others(item, head)

    def _obstacle_among_others(self, item: Item, head: Head) -> str:
        for other, leans_on in self._closes.items():
            if other != item.id and (item.id in leans_on or other in head.leans_on):
                return f"It and {other} may be duplicates, and {other} is closed."
        for other, state in head.leans_on.items():
            now = self._sweep.reader.fetch(other)
            if now is None or now.state not in (state, "merged"):
                return f"It leans on {other}, which is no longer {state}."
        return ""

    def _close(self, item: Item, head: Head) -> str:
        """Journal, comment, look once more, and close. Returns what stopped it, if anything did."""
        words = self._sweep.tokens.scrub(head.comment)
        self._journal.add(JournalEntry(item.id, "begun", [*head.leans_on], item.revision))
        self._closes[item.id] = [*head.leans_on]  # if it fails from here on, it may be closed
        self._writer.comment(item, closing_comment(words))
        now = self._sweep.reader.fetch(item.id)
        if now is None or now.state != "open" or now.is_locked or news_in(now, head):
            return "It changed just as it was being closed."
        kept = self._writer.close(now, words)
        self._journal.add(JournalEntry(item.id, "closed", [*head.leans_on], kept))
        self._note(item.id, "")
        self._sweep.records.move(item.id, to_closed=True)
        return ""

    def _note(self, name: str, obstacle: str) -> None:
        """Keep in the record why the item stays open, for the README to tell."""
        records, obstacle = self._sweep.records, self._sweep.tokens.scrub(obstacle)
        if self._for_real and (record := records.read(name)) and record.head.obstacle != obstacle:
            records.write(name, replace(record, head=replace(record.head, obstacle=obstacle)))

    def _give_up(self, item: Item, obstacle: str) -> Applied:
        """Keep the item open, and take back any close of it that was begun."""
        if self._for_real and (entry := self._journal.standing().get(item.id)):
            if entry.step == "closed":
                record_reopened(self._sweep, self._journal, item.id)
            else:
                self._writer.comment(item, WITHDRAWN, may_add=False)
                self._journal.add(JournalEntry(item.id, "dropped"))
            del self._closes[item.id]
        self._note(item.id, obstacle)
        return Applied(item.id, "kept", obstacle)


def obstacle_in_record(sweep: Sweep, name: str, record: Record) -> str:
    """Why the record or its patch rules out a close, if it does."""
    head = record.head
    obstacles = {
        "Its record has `hold: true`.": head.hold,
        "Its record says keep_open.": head.decision != "proposed_close",
        "The confidence is not high.": head.confidence != "high",
        "It lacks proof, or a second review that agrees.": not (head.confirmed and head.evidence),
        "Its notes have changed since the review.": record.notes_mark != head.notes,
        "The prompt or schema has changed since the review.": head.recipe != sweep.recipe,
        "Its review left a patch, so the work may not be done. Apply or delete that.": head.patched
        and patch_state(sweep.settings.checkout, sweep.records.patch(name)) in WAITING,
    }
    return next((text for text, holds in obstacles.items() if holds), "")


def closing_comment(words: str) -> str:
    """What is posted on an item. A model's words in it ping nobody, and link to no other site."""
    quoted = "\n".join(f"> {line}" for line in as_markdown(words).split("\n"))
    return (
        f"Two automated reviews agree that this can be closed:\n\n{quoted}\n\n"
        "If that is wrong, reopen it. It will not be closed in this way again."
    )
