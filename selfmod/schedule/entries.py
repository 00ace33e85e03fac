"""A schedule, and a reminder on its way to the user. They are a stored format: docs/formats.md."""

import os
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any

from selfmod.sandbox.access import Access
from selfmod.schedule.approval import Approval
from selfmod.schedule.notifier import Notifier
from selfmod.source.toolcall import ToolCall
from selfmod.times.timing import Timing
from selfmod.times.zones import zone_named


def _new_id() -> str:
    return os.urandom(3).hex()


@dataclass
class Started:
    """Written before a run changes anything, so that one that is cut short can be finished."""

    output: str
    reaches_outside: bool


@dataclass
class Schedule:
    when: str  # as typed
    timing: Timing
    due: datetime | None  # None once it has failed for good
    call: ToolCall
    notifier: Notifier
    approval: Approval
    started: Started | None = None
    problem: str = ""
    id: str = field(default_factory=_new_id)

    @property
    def texts(self) -> list[str]:
        printed = self.started.output if self.started else ""
        words = " ".join([self.call.name, *self.call.arguments])
        return [self.when, words, " ".join(self.notifier.words), printed, self.problem]

    def fields(self) -> dict[str, Any]:
        timing = {**vars(self.timing), "zone": self.timing.zone.key}
        parts = {name: getattr(self, name) for name in ("call", "notifier", "approval", "started")}
        nested = {name: part and asdict(part) for name, part in parts.items()}
        return {**vars(self), **nested, "timing": timing, "due": _written(self.due)}

    @classmethod
    def read(cls, fields: dict[str, Any]) -> "Schedule":
        timing, call, approval = fields["timing"], fields["call"], fields["approval"]
        access = approval["access"]
        granted = Access(tuple(access["folders"]), access["network"], tuple(access["variables"]))
        return cls(
            fields["when"],
            Timing(zone_named(timing["zone"]), timing["cron"], timing["seconds"]),
            _moment(fields["due"]),
            ToolCall(call["name"], tuple(call["arguments"])),
            _notifier(fields["notifier"]),
            Approval(approval["command_code"], approval["program_code"], granted),
            fields["started"] and Started(**fields["started"]),
            fields["problem"],
            fields["id"],
        )


@dataclass
class Reminder:
    text: str
    notifier: Notifier
    due: datetime | None  # None once it is no longer tried
    tries: int = 0
    is_being_sent: bool = False
    problem: str = ""
    id: str = field(default_factory=_new_id)

    @property
    def texts(self) -> list[str]:
        return [self.text, " ".join(self.notifier.words), self.problem]

    def fields(self) -> dict[str, Any]:
        return {**asdict(self), "due": _written(self.due)}

    @classmethod
    def read(cls, fields: dict[str, Any]) -> "Reminder":
        plain = (fields[name] for name in ("tries", "is_being_sent", "problem", "id"))
        return cls(fields["text"], _notifier(fields["notifier"]), _moment(fields["due"]), *plain)


def _notifier(fields: dict[str, Any]) -> Notifier:
    return Notifier(tuple(fields["words"]), fields["folder"])


def _written(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None


def _moment(written: str | None) -> datetime | None:
    return datetime.fromisoformat(written) if written else None
