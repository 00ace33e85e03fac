"""Dates, times and durations as people write them."""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# English, German, French, Spanish, Italian, Portuguese, Dutch, Danish, Norwegian and Swedish, then
# Polish, Czech, Turkish and Russian.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari "
    "styczeń stycznia leden ledna ocak январь января",
    "february februar février febrero febbraio fevereiro februari "
    "luty lutego únor února şubat февраль февраля",
    "march märz mrz mars marzo março maart mrt marts marzec marca březen března mart март марта",
    "april avril abril aprile kwiecień kwietnia duben dubna nisan апрель апреля",
    "may mai mayo maggio maio mei maj maja květen května may\u0131s май мая",
    "june juni juin junio giugno junho czerwiec czerwca červen června haziran июнь июня",
    "july juli juillet julio luglio julho lipiec lipca červenec července temmuz июль июля",
    "august août agosto augustus augusti sierpień sierpnia srpen srpna ağustos август августа",
    "september septembre septiembre settembre setembro "
    "wrzesień września září eylül сентябрь сентября",
    "october oktober octobre octubre ottobre outubro "
    "październik października říjen října ekim октябрь октября",
    "november novembre noviembre novembro listopad listopada listopadu kas\u0131m ноябрь ноября",
    "december dezember décembre diciembre dicembre dezembro desember "
    "grudzień grudnia prosinec prosince aral\u0131k декабрь декабря",
)


def _months() -> dict[str, int]:
    """The months by name, and by the first three or four letters where those fit only one."""
    meanings = defaultdict(set)
    for number, names in enumerate(_MONTH_NAMES, 1):
        for name in names.split():
            for length in (3, 4, None):
                meanings[name[:length]].add(number)
    return {name: min(numbers) for name, numbers in meanings.items() if len(numbers) == 1}


_MONTHS = _months()
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?\s?(?P<half>[ap]\.?m\.?)?"
    r"\s?(?P<offset>Z|UTC|GMT|[-+]\d\d(?::?\d\d){0,2})?(?:\[(?P<zone>[\w/+-]+)\])?"
)
_TIME = re.compile(_CLOCK, re.IGNORECASE)
_ENDING_TIME = re.compile(
    rf"(?:T|(?:,|(?<=\d{{4}})\.)?\s+(?:at\s|-\s)?|(?<=[./]\d{{4}})-)(?P<clock>{_CLOCK})$",
    re.IGNORECASE,
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+", re.IGNORECASE)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.:年년] ?(\d\d?)[-/.:月월] ?(\d\d?)[.日일]?")
_COMPACT = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])(\d\d)")
_COMPACT_YEAR_LAST = re.compile(r"(\d\d)()(\d\d)((?:19|20)?\d\d)")
# As OFX writes it. Banks give noon or midnight with any zone, so the zone says nothing.
_COMPACT_TIME = re.compile(r"(\d{8})(\d\d)(\d\d)(\d\d)(?:\.\d{3})?(?:\[[-+]?[\d.]+(?::\w+)?\])?")
_DATE_HEADING = re.compile(
    r"\b(dates?|datetime|fecha|tarih|дата|birthday|dob)\b|^(day|dag|when|born)$|交易时间"
    r"|(datum|dato|stag|sdag|päivä|日期|日付|[引用]日)\b"
)
_AMOUNT_HEADING = re.compile(r"\b(to.date|amount|balance|total|price|value (at|on)|per)\b")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?")
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?", r"(?P<month>[^\W\d_]{3,})"
_YEAR, _GAP = r"(?P<year>\d{4}|\d\d)", r"[-/.,\s]*(?:de |of )?"
_WORDED = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        _DAY + _GAP + _MONTH + _GAP + _YEAR,
        _MONTH + _GAP + _DAY + r"[-/.,\s]+" + _YEAR,
        r"(?P<year>\d{4})" + _GAP + _MONTH + _GAP + _DAY,
    )
]
_LONGEST = 100


class Moment(NamedTuple):
    """A date, with its time of day if it has one. `01/02/2025` has two readings."""

    readings: dict[str, date]  # by whether the day or the month is first
    clock: time | None
    has_short_year: bool
    year_first: date | None = None  # what `25/01/31` is, if it starts with its year


@lru_cache(maxsize=2**14)  # the days of 45 years
def moment_in(text: str) -> Moment | None:
    """The date that the whole text spells, if it spells one."""
    if len(text) > _LONGEST:
        return None
    clock = None
    if stamped := _COMPACT_TIME.fullmatch(text):
        text = "{} {}:{}:{}".format(*stamped.groups())
    if ending := _ENDING_TIME.search(text):
        text, clock = text[: ending.start()], time_in(ending["clock"])
        if clock is None:
            return None
    readings, is_short = {}, False
    for order, (year, month, day) in _parts(_WEEKDAY.sub("", text)).items():
        is_short = len(year) == 2
        century = (1900 if year >= "69" else 2000) if is_short else 0
        with suppress(ValueError):
            readings[order] = date(century + int(year), int(month), int(day))
    year_first = readings.pop("ymd", None)
    return Moment(readings, clock, is_short, year_first) if readings else None


def _parts(text: str) -> dict[str, tuple[str, str, str]]:
    """The year, month and day, under each order in which the text may be meant."""
    if found := _YEAR_FIRST.fullmatch(text) or _COMPACT.fullmatch(text):
        return dict.fromkeys(("dmy", "mdy"), (found[1], found[2], found[3]))
    if found := _YEAR_LAST.fullmatch(text) or _COMPACT_YEAR_LAST.fullmatch(text):
        first, _, second, last = found.groups()
        parts = {"dmy": (last, second, first), "mdy": (last, first, second)}
        return parts | ({"ymd": (first, second, last)} if len(first) == len(last) == 2 else {})
    for pattern in _WORDED:
        if (found := pattern.fullmatch(text)) and (month := _MONTHS.get(found["month"].lower())):
            return dict.fromkeys(("dmy", "mdy"), (found["year"], str(month), found["day"]))
    return {}


def looks_like_a_date(text: str) -> bool:
    """Whether it is a date on its own evidence: 20250131 is a number, and 1.2.10 a version."""
    is_other = text.isdigit() or re.fullmatch(r"(\d\.\d+|\d+\.\d)\.\d\d", text)
    return not is_other and moment_in(text) is not None


def is_compact_date(text: str) -> bool:
    """Whether it is eight digits that spell a date, such as 20250131."""
    return bool(_COMPACT.fullmatch(text) and moment_in(text))


def is_date_heading(name: str) -> bool:
    """Whether a column's name says that it holds dates, as `Posted Date` and `Valutadatum` do."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", name).lower()
    return (
        len(name) <= 40 and bool(_DATE_HEADING.search(words)) and not _AMOUNT_HEADING.search(words)
    )


def serial_moment(text: str) -> tuple[date, time | None] | None:
    """The day and time for a number that Excel saves in a cell that is not formatted as a date."""
    found = re.fullmatch(r"([1-7][0-9]{4})(?:[.,]([0-9]+))?", text)
    if not found:
        return None
    seconds = round(float(f"0.{found[2] or 0}") * 86_400)
    moment = datetime(1899, 12, 30) + timedelta(int(found[1]), seconds)
    return moment.date(), moment.time() if seconds else None


def time_in(text: str) -> time | None:
    found = _TIME.fullmatch(text)
    if not found:
        return None
    hour, offset = int(found["hour"]), (found["offset"] or "").upper()
    if found["half"]:
        if hour > 12:
            return None
        hour = hour % 12 + (12 if found["half"][0] in "pP" else 0)
    offset = "Z" if offset.isalpha() else offset
    try:
        clock = time.fromisoformat(f"{hour:02}:{found['minute']}:{found['second'] or '00'}{offset}")
        return clock.replace(tzinfo=ZoneInfo(found["zone"])) if found["zone"] else clock
    except (ValueError, KeyError, OSError):
        return None


def stamp(moment: datetime | time) -> str:
    """The text that a Value holds for it: ISO, then any zone's name."""
    return f"{moment.isoformat()} {getattr(moment.tzinfo, 'key', '')}".strip()


def duration_in(text: str) -> timedelta | None:
    found = re.fullmatch(r"(-?)(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:\.\d{1,6})?))?", text)
    if not found:
        return None
    span = timedelta(hours=int(found[2]), minutes=int(found[3]), seconds=float(found[4] or 0))
    return -span if found[1] else span


def duration_text(span: timedelta) -> str:
    minutes, rest = divmod(abs(span), timedelta(minutes=1))
    fraction = f".{rest.microseconds:06}" if rest.microseconds else ""
    return f"{'-' * (span.days < 0)}{minutes // 60}:{minutes % 60:02}:{rest.seconds:02}{fraction}"
