"""A sweep's README, which is its result: what waits for a person, each decision, and the closes."""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from selfmod.errors import SelfmodError
from selfmod.models.local_only import is_local_only
from selfmod.state.spending import HourlyWindow
from selfmod.storage import replace_file
from selfmod.sweep.apply import obstacle_in_record
from selfmod.sweep.audit import Audit, in_order
from selfmod.sweep.journal import Journal
from selfmod.sweep.markdown import as_code, as_markdown
from selfmod.sweep.patches import WAITING, apply_command, patch_state
from selfmod.sweep.records import BrokenRecord, Head, Record, moment_of, text_of
from selfmod.sweep.schedule import Slot, status_table
from selfmod.sweep.sweep import README, Sweep
from selfmod.text import count, one_line, shorten

_START, _END = "<!-- status: selfmod rewrites this -->", "<!-- end of status -->"
_MOST_ROWS, _MOST_OPEN_ROWS = 100, 500
_LARGEST = 10_000_000
_READY, _UNCONFIRMED = "Ready to close", "Proposed, but not to be closed yet"
_HELD, _FAILED = "On hold", "Failed reviews"
_WITHHELD = "Local-only: see its record."


@dataclass(frozen=True)
class SweepStatus:
    """What a round or an audit knows that the records do not."""

    audit: Audit
    slots: list[Slot]
    halted: str = ""  # why the round ended early


def write_readme(sweep: Sweep, status: SweepStatus) -> None:
    """Rewrite the README between its two markers, and leave the rest of it as it is."""
    lines = "\n".join(_Page(sweep, status).lines())
    block, path = f"{_START}\n{sweep.tokens.scrub(lines)}\n{_END}", sweep.root / README
    text = text_of(path, _LARGEST) if path.exists() else ""
    # A start whose end was deleted must not take the text up to the next block's end.
    before, *after = re.split(f"(?s){_START}(?:(?!{_START}).)*?\n{_END}", text, maxsplit=1)
    text = f"{before}{block}{after[0]}" if after else f"{text}\n{block}\n"
    replace_file(path, text.encode())


class _Page:
    """The part of the README that is selfmod's, from the records as they are now."""

    def __init__(self, sweep: Sweep, status: SweepStatus) -> None:
        self._sweep, self._status, self._store = sweep, status, sweep.records
        self._journal, self._problems = Journal(sweep.root), dict(status.audit.problems)
        self._closed = self._store.names(self._store.closed)
        self._slots = [slot for slot in status.slots if slot.item not in self._closed]
        self._records = self._read(self._store.names(self._store.open))

    def lines(self) -> list[str]:
        waiting, table = self._waiting(), status_table(self._slots, time.time())
        return [
            *self._summary(late=table[-1][3]),
            "\n## Waiting for you",
            *(waiting or ["\nNothing."]),
            *self._open_items(),
            *self._closed_items(),
            "\n## Schedule",
            *_table(table[0], table[1:]),
        ]

    def _read(self, items: Iterable[str], is_closed: bool = False) -> dict[str, Record]:
        records = {}
        for item in sorted(items, key=in_order):
            try:
                if record := self._store.read_without_reviews(item, is_closed):
                    records[item] = record
            except BrokenRecord as error:
                self._problems[item] = str(error)
        return records

    def _summary(self, late: str) -> list[str]:
        status, state = self._status, self._sweep.state
        broken = f"{count(len(self._problems), 'item')} cannot be read." * bool(self._problems)
        troubles = [text for text in (status.audit.fault, status.halted, broken) if text]
        pace = f"behind its schedule, with {late} late" if late != "0" else ""
        spent, tokens = HourlyWindow(state).total(), HourlyWindow(state, "tokens").total()
        return [
            f"At {moment_of(time.time())} the sweep is "
            f"{'in trouble' if troubles else pace or 'keeping to its schedule'}.",
            f"In 24 hours it closed {count(self._journal.closes_in_a_day(), 'item')} and spent "
            f"${spent:.2f} at known prices."
            + f" It used {tokens:,.0f} tokens at unknown ones."
            * bool(tokens),
            *(f"\n> {_cell(text, 1_000)}" for text in troubles),
        ]

    def _waiting(self) -> list[str]:
        groups = defaultdict[str, dict[str, str]](dict)  # each item with why it is there
        news = {slot.item: slot.why for slot in self._slots if slot.is_news}
        for item, record in self._records.items():
            head = record.head
            if head.hold:
                groups[_HELD][item] = _WITHHELD if is_local_only(record.notes) else record.notes
            elif head.decision == "proposed_close":
                outdated = f"It is due for another review: {news[item]}." if item in news else ""
                why = head.obstacle or obstacle_in_record(self._sweep, item, record) or outdated
                groups[_UNCONFIRMED if why else _READY][item] = why or head.reason
            if head.failed:
                groups[_FAILED][item] = head.error or f"It failed at {head.failed}."

        def section(name: str, column: str, advice: str) -> list[str]:
            def row(item: str) -> list[str]:
                link, is_shown = self._link(item, self._records[item].head)
                return [link, _cell(groups[name][item]) if is_shown else _WITHHELD]

            return _section(f"### {name}", advice, ["Item", column], [*groups[name]], row)

        def problem(item: str) -> list[str]:
            return [_cell(item), _cell(self._problems[item], 1_000)]

        return [
            *section(_READY, "Reason", "Run `selfmod sweep apply . --yes` here to close these."),
            *section(_UNCONFIRMED, "Why not", "Close these yourself, if you agree."),
            *self._patches(),
            *section(_HELD, "Notes", "The sweep never closes these."),
            *section(_FAILED, "Error", "These are tried again."),
            *_section("### Cannot be read", "", ["Item", "Problem"], [*self._problems], problem),
        ]

    def _patches(self) -> list[str]:
        checkout, entries, more = self._sweep.settings.checkout, list[str](), 0
        for item, record in self._records.items():
            if not record.head.patch:
                continue
            path = self._store.patch(item)
            if len(entries) == _MOST_ROWS:
                more += path.exists()
            elif (state := patch_state(checkout, path)) in WAITING:
                how = as_code(apply_command(checkout, path))
                how = how if state == "fits" else "it does not fit the checkout as that is now"
                link = self._link(item, record.head)[0]
                entries.append(f"- {link}, [patch]({_url(f'items/{path.name}')}): {how}")
        if not entries:
            return []
        advice = "Read a patch before you apply it. To turn one down, delete its file."
        return [f"\n### Patches ({len(entries) + more:,})\n\n{advice}\n", *entries, *_more(more)]

    def _open_items(self) -> list[str]:
        heads = {item: record.head for item, record in self._records.items()}
        reviewed = [item for item, head in heads.items() if head.reviewed]
        reviewed.sort(key=lambda item: heads[item].active, reverse=True)
        unseen = len({slot.item for slot in self._slots}.difference(reviewed))
        note = f"Not reviewed yet: {count(unseen, 'more item')}." * bool(unseen)

        def row(item: str) -> list[str]:
            head = heads[item]
            return self._row(item, head, f"{head.decision}, {head.confidence}")

        header = ["Item", "Decision", "Reason"]
        return _section("## Open items", note, header, reviewed, row, _MOST_OPEN_ROWS)

    def _closed_items(self) -> list[str]:
        ours = {item: entry.time for item, entry in self._journal.standing().items()}

        def closed_at(item: str) -> float:
            return ours.get(item) or os.lstat(f"{self._store.closed}/{item}.md").st_ctime

        def row(item: str) -> list[str]:
            head = self._read([item], is_closed=True).get(item, Record()).head
            how = f"by the sweep, {moment_of(ours[item])[:10]}" if item in ours else "elsewhere"
            return self._row(item, head, how, "closed")

        items = sorted(self._closed, key=closed_at, reverse=True)
        return _section("## Closed", "", ["Item", "Closed", "Last review's reason"], items, row)

    def _row(self, item: str, head: Head, outcome: str, folder: str = "items") -> list[str]:
        link, is_shown = self._link(item, head, folder)
        added = [
            f"{_cell(key, 40)}: {_cell(value if isinstance(value, str) else _json(value), 80)}"
            for key, value in head.added.items()
        ]
        said = "<br>".join([_cell(head.reason), *added[:10]])
        return [link, outcome, said if is_shown else _WITHHELD]

    def _link(self, item: str, head: Head, folder: str = "items") -> tuple[str, bool]:
        """The item's title, linked to its record and its source, and whether its text may show."""
        is_shown = not self._is_local_only(item, head)
        listed = self._status.audit.listed.get(item)
        title = (head.title or (listed.title if listed else "")) if is_shown else ""
        link = f"[{_cell(title, 120) or _cell(item)}]({_url(f'{folder}/{item}.md')})"
        kind, _, inbox = self._sweep.settings.source.partition(":")
        if head.url.startswith(("https://", "http://")):
            link += f" ([#{_cell(item)}]({quote(head.url, ':/?&=#%', errors='replace')}))"
        elif kind == "folder" and folder == "items" and listed and is_shown:
            file = os.path.relpath(f"{inbox}/{listed.title}", self._sweep.root)
            link += f" ([source]({_url(file)}))"
        return link, is_shown

    def _is_local_only(self, item: str, head: Head) -> bool:
        """Whether its review or the item is marked, which that may have been since."""
        kind = self._sweep.settings.source.partition(":")[0]
        listed = self._status.audit.listed.get(item)
        is_as_recorded = head.began and (not listed or listed.version == head.version)
        if not head.local_only and (kind == "program" or (kind == "folder" and not is_as_recorded)):
            with suppress(SelfmodError):
                found = self._sweep.reader.fetch(item)
                return bool(found and found.is_local_only)
        return head.local_only


def _section(
    title: str,
    advice: str,
    header: list[str],
    items: list[str],
    row: Callable[[str], list[str]],
    most: int = _MOST_ROWS,
) -> list[str]:
    """A heading and a table of the first items, or nothing if there are none."""
    if not items:
        return []
    lines = [f"\n{title} ({len(items):,})", *[f"\n{advice}"] * bool(advice)]
    return [*lines, *_table(header, map(row, items[:most])), *_more(len(items[most:]))]


def _table(header: list[str], rows: Iterable[list[str]]) -> list[str]:
    return ["", *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))]


def _more(number: int) -> list[str]:
    return [f"\nAnd {number:,} more, which are in the records."] * bool(number)


def _cell(text: str, most: int = 300) -> str:
    return as_markdown(shorten(one_line(text), most))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _url(path: str) -> str:
    return quote(os.fsencode(path))
