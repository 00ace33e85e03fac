"""OpenClaw's conventions for HEARTBEAT.md, a checklist that is gone through now and then."""

import re

from selfmod.check.markdown.front_matter import end_of

HEARTBEAT = "HEARTBEAT.md"
HOW_TO_ANSWER = (
    "Go through that checklist, and take up no old task that it does not name. Your result is sent "
    "to the user. If nothing needs their attention, it is HEARTBEAT_OK and nothing else. "
    "If something does, say it and leave out HEARTBEAT_OK."
)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_NO_TASK = re.compile(r"(?:#+(?:\s.*)?|[-*+]\s*(?:\[[ xX]?\])?|```[\w-]*|-{3,})?")
_ALL_IS_WELL = re.compile(r"\A[*_`\s]{0,9}HEARTBEAT_OK[*_`.!]*|[*_`]{0,3}HEARTBEAT_OK\W{0,9}\Z")
_LONGEST_REMARK = 300  # characters beside HEARTBEAT_OK that do not make an alert


def is_blank(checklist: str) -> bool:
    """Whether it has only headings, comments and empty items, so that there is nothing to do."""
    lines = _COMMENT.sub("", checklist[end_of(checklist) :]).split("\n")
    return all(_NO_TASK.fullmatch(line.strip()) for line in lines)


def alert_in(result: str) -> str:
    """What to tell the user of a heartbeat's result. Empty if it says that all is well."""
    rest, times = _ALL_IS_WELL.subn("", result.strip())
    return "" if times and len(rest.strip()) <= _LONGEST_REMARK else rest.strip()
