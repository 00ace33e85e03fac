"""OpenClaw's conventions for HEARTBEAT.md, a checklist that is gone through now and then."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from selfmod.check.markdown.front_matter import end_of
from selfmod.state.records import Records
from selfmod.turn.proposal import Outcome

HEARTBEAT = "HEARTBEAT.md"
HOW_TO_ANSWER = (
    "Go through that checklist, and take up no old task that it does not name. Your result is sent "
    "to the user. If nothing needs their attention, it is HEARTBEAT_OK and nothing else. "
    "If something does, say it and leave out HEARTBEAT_OK."
)
NOT_AGAIN = (
    "The user has had those alerts. Repeat none, in any words, unless it has changed or become "
    "more urgent, and propose no change twice. If there is nothing else, say HEARTBEAT_OK."
)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_NO_TASK = re.compile(r"(?:#+(?:\s.*)?|[-*+]\s*(?:\[[ xX]?\])?|```[\w-]*|-{3,})?")
_ALL_IS_WELL = re.compile(r"\A[*_`\s]{0,9}HEARTBEAT_OK[*_`.!]*|[*_`]{0,3}HEARTBEAT_OK\W{0,9}\Z")
_LONGEST_REMARK = 300  # characters beside HEARTBEAT_OK that do not make an alert
_RECORD = "heartbeat"
_REMEMBERED = timedelta(hours=23, minutes=45)  # under a day, so a daily heartbeat is never held
_MOST_REMEMBERED = 20


@dataclass(frozen=True)
class SentMessage:
    """What a heartbeat sent. `alert` is what later ones are told of it, and empty for a failure."""

    time: datetime
    text: str
    alert: str
    is_local_only: bool

    @classmethod
    def of(cls, outcome: Outcome, text: str, now: datetime) -> "SentMessage":
        asked = ["Approve this change:", *outcome.changes] if outcome.pending else []
        alert = "\n".join([alert_in(outcome.output), *asked]).strip()
        return cls(now, text, alert, outcome.is_local_only)


@dataclass(frozen=True)
class _Sent:
    messages: tuple[SentMessage, ...] = ()


def is_blank(checklist: str) -> bool:
    """Whether it has only headings, comments and empty items, so that there is nothing to do."""
    lines = _COMMENT.sub("", checklist[end_of(checklist) :]).split("\n")
    return all(_NO_TASK.fullmatch(line.strip()) for line in lines)


def alert_in(result: str) -> str:
    """What to tell the user of a heartbeat's result. Empty if it says that all is well."""
    rest, times = _ALL_IS_WELL.subn("", result.strip())
    return "" if times and len(rest.strip()) <= _LONGEST_REMARK else rest.strip()


def sent_lately(records: Records, now: datetime) -> list[SentMessage]:
    """The messages of the last day, oldest first."""
    messages = records.load(_RECORD, _Sent).messages
    return [message for message in messages if now - message.time < _REMEMBERED]


def is_repeat(records: Records, message: SentMessage) -> bool:
    """Whether the last message said just this. An earlier one does not count: it was superseded."""
    return any(last.text == message.text for last in sent_lately(records, message.time)[-1:])


def note_sent(records: Records, message: SentMessage) -> None:
    messages = *sent_lately(records, message.time), message
    records.save(_RECORD, _Sent(messages[-_MOST_REMEMBERED:]))
