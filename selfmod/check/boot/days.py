"""Which days' notes a step of the boot order asks for."""

import re
from dataclasses import dataclass

from selfmod.check.paths import TODAY, paths_in

TODAYS_MEMORY = f"memory/{TODAY}"
DAILY_NOTES = TODAYS_MEMORY, f"{TODAYS_MEMORY}-*.md"
_MOST_DAYS = 31
_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven"]
_COUNT = rf"(\d{{1,4}}|{'|'.join(_NUMBERS)})"
_TODAY = re.compile(r"(?i)today|[今当][天日]")
_YESTERDAY = re.compile(r"(?i)yesterday|previous day|昨[天日]")
_LAST_DAYS = re.compile(rf"(?i)(?:last|past|previous|近) ?(?:week|(?:\d-)?{_COUNT} ?(?:days|天))")
_LATEST = re.compile(rf"(?i)(?:{_COUNT} )?(?:latest|most recent|last(?= \w+ daily)) ?{_COUNT}?")
_RECENT = re.compile(r"(?i)recent (?:daily|memory|notes|context)")
_NOTES = re.compile(
    r"(?i)(?:(?:today|yesterday)['\u2019]s (?:\w+ )?|daily )(?:memory|note|journal|log|folder)"
)
_DAY_IN_PATH = re.compile(r"(?i)(?<=memory/)[{<\[]?(?:yesterday|[今昨][天日])[}>\]]?")
_WHOLE_FOLDER = re.compile(r"`?(?<![\w/])memory/(?:\*\.md)?(?![\w*{<\[$])`?")


@dataclass(frozen=True)
class NoteDays:
    """Days, counted back from today. With `skips_gaps`, only those that have a note count."""

    back: tuple[int, ...] = (0,)
    skips_gaps: bool = False


def days_in(step: str) -> NoteDays:
    """The days that a step names. "The last 3 days" include today, unless it is named as well."""
    has_today = bool(_TODAY.search(step))
    if last := _LAST_DAYS.search(step):
        return NoteDays(_first(_number(last[1] or "7") + has_today))
    if _YESTERDAY.search(step):
        is_added = has_today or re.search(r"(?i)(?:\+|and|also) yesterday", step)
        return NoteDays((0, 1) if is_added else (1,))
    if has_today:
        return NoteDays()
    if latest := _LATEST.search(step):
        return NoteDays(_first(_number(latest[1] or latest[2] or "1")), skips_gaps=True)
    return NoteDays(_first(2 if _RECENT.search(step) else 1))


def with_note_paths(step: str) -> str:
    """The step with the daily notes as paths, where it has only words or `memory/` for them."""
    step, notes = _DAY_IN_PATH.sub(TODAY, step), f" {' '.join(DAILY_NOTES)} "
    if any(TODAY in path for path in paths_in(step)):
        return step
    days = _TODAY, _YESTERDAY, _LAST_DAYS, _LATEST, _RECENT, _NOTES
    if _WHOLE_FOLDER.search(step) and any(words.search(step) for words in days):
        return _WHOLE_FOLDER.sub(notes, step, count=1)
    # After a dash, or just before a path, the words describe another file.
    words = _NOTES.search(re.split(r"\u2014| - |\(|`:", step)[0])
    if words and not re.match(r"s?(?:\W+(?:in|at|from)\b)?\W*`", step[words.end() :]):
        return step[: words.start()] + notes + step[words.start() :]
    return step


def _first(count: int) -> tuple[int, ...]:
    return tuple(range(min(count, _MOST_DAYS)))


def _number(word: str) -> int:
    return int(word) if word.isdecimal() else _NUMBERS.index(word.lower()) + 1
