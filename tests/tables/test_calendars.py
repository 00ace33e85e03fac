"""iCalendar in and out. Today is Wednesday 6 January 2027, at noon in Berlin."""

import re
import sys
from datetime import date, datetime, timedelta
from itertools import islice

import pytest
from bringing_harness import NOW, Program, brought, in_berlin  # noqa: F401
from dateutil.rrule import rrulestr
from harness import Chat
from icalendar import Calendar
from in_process import cli
from tables_harness import data_of, exported

from selfmod.errors import MissingExtra, SelfmodError
from selfmod.tables.personal.calendar_export import calendar_contents
from selfmod.when import read_repeat

pytestmark = pytest.mark.usefixtures("in_berlin")
MONDAY = "DTSTART;TZID=Europe/Berlin:20260105T100000"


def event(*lines, kind="VEVENT", title="Gym"):
    return "\r\n".join([f"BEGIN:{kind}", f"UID:{title}", f"SUMMARY:{title}", *lines, f"END:{kind}"])


def alarm(trigger):
    return f"BEGIN:VALARM\r\nACTION:DISPLAY\r\nTRIGGER{trigger}\r\nEND:VALARM"


def calendar(*events):
    return "\r\n".join(["BEGIN:VCALENDAR", "VERSION:2.0", *events, "END:VCALENDAR", ""])


def todos(*events):
    return brought(calendar(*events), "todos")


@pytest.mark.parametrize(
    ("lines", "what", "day"),
    [
        (["DTSTART;VALUE=DATE:20270201", "DTEND;VALUE=DATE:20270202"], "Gym", 1),
        (["DTSTART;VALUE=DATE:20270201", "DTEND;VALUE=DATE:20270204"], "Gym; until: 2027-02-03", 1),
        (["DTSTART:20270201T093000", "DURATION:PT45M"], "Gym at 09:30-10:15", 1),
        (["DTSTART:20270201T233000Z  "], "Gym at 00:30", 2),
        (["DTSTART;TZID=America/New_York:20270201T200000", "DTEND;TZID=Europe/London:20270203T080000"], "Gym at 02:00; until: 2027-02-03 09:00", 2),
        (["DTSTART;TZID=Pacific Standard Time:20270201T090000"], "Gym at 18:00", 1),
        (["DTSTART;TZID=Asia/Tokyo:20270201T000000", "DTEND;TZID=Asia/Tokyo:20270202T000000", "X-MICROSOFT-CDO-ALLDAYEVENT:TRUE"], "Gym", 1),
        (["DTSTART;VALUE=DATE:20270201", "GEO:nowhere"], "Gym; geo: nowhere", 1),
        (["DTSTART;TZID=Atlantis:20270201T090000"], "Gym at 09:00; time zone: Atlantis", 1),
        (["DTSTART;VALUE=DATE:20270201", "DESCRIPTION:towel\\nsoap", "LOCATION:1 Mill\\, York", "ATTENDEE;CN=Bo:mailto:bo@example.org", "CATEGORIES:a,b"], "Gym; place: 1 Mill, York; with: Bo <bo@example.org>; tags: a, b; notes: towel / soap", 1),
    ],
)  # fmt: skip
def test_an_event_is_in_local_time(lines, what, day):
    assert todos(event(*lines)).value == [(what, date(2027, 2, day), None, None)]


@pytest.mark.parametrize(
    ("triggers", "remind"),
    [
        ([":-PT10M"], datetime(2027, 1, 8, 9, 50)),
        ([";RELATED=END:PT0S"], datetime(2027, 1, 8, 11, 0)),
        ([";VALUE=DATE-TIME:20270107T080000Z"], datetime(2027, 1, 7, 9, 0)),
        ([":-PT10M", ":-P1W", ":-P1D"], datetime(2027, 1, 7, 10, 0)),
        ([":-P1W"], None),
    ],
)
def test_the_first_alarm_to_come_reminds(triggers, remind):
    result = todos(event("DTSTART:20270108T090000Z", "DURATION:PT1H", *map(alarm, triggers)))
    assert result.value[0][2] == remind
    assert ("Left out alarms" in result.notes) == (":-P1W" in triggers)


@pytest.mark.parametrize(("action", "reminds"), [("ACTION:NONE\r\n", False), ("", True)])
def test_an_alarm_reminds_unless_its_action_is_none(action, reminds):
    lines = alarm(":-PT10M").replace("ACTION:DISPLAY\r\n", action)
    assert bool(todos(event("DTSTART:20270108T090000Z", lines)).value[0][2]) == reminds


def test_past_events_are_done_but_past_tasks_stay_open():
    result = todos(
        event("DTSTART;VALUE=DATE:20170301", alarm(":-PT1H"), title="Old"),
        event("DTSTART:20270106T080000", title="Today"),
        event("DTSTART;VALUE=DATE:20270301", "STATUS:CANCELLED", title="Off"),
        event("DUE;VALUE=DATE:20261201", kind="VTODO", title="Tax"),
        event("STATUS:COMPLETED", "COMPLETED:20261230T233000Z", kind="VTODO", title="Paid"),
    )
    assert result.value == [
        ("Old", date(2017, 3, 1), None, date(2017, 3, 1)),
        ("Today at 08:00", date(2027, 1, 6), None, None),
        ("Tax", date(2026, 12, 1), None, None),
        ("Paid", None, None, date(2026, 12, 31)),
    ]
    assert 'cancelled: "Off"' in result.notes


@pytest.mark.parametrize(
    ("lines", "what", "words"),
    [
        ([MONDAY, "RRULE:FREQ=WEEKLY;BYDAY=MO,TH", alarm(":-PT15M")], "Gym at 10:00", "every monday and thursday at 09:45"),
        ([MONDAY, "RRULE:FREQ=WEEKLY;UNTIL=99991231T235959Z"], "Gym at 10:00", "every monday at 10:00"),
        ([MONDAY, "RRULE:FREQ=WEEKLY;INTERVAL=2"], "Gym at 10:00", "every 2 weeks on monday at 10:00 from 2027-01-18"),
        ([MONDAY, "RRULE:FREQ=MONTHLY;BYDAY=1MO", "EXDATE:20260202T090000Z"], "Gym at 10:00", "every month on the 1st monday at 10:00"),
        (["DTSTART:20270301T100000", "RRULE:FREQ=DAILY"], "Gym at 10:00", "every day at 10:00 from 2027-03-01"),
        (["DTSTART;VALUE=DATE:19800322", "RRULE:FREQ=YEARLY"], "Gym", "every year on 22 march at 09:00"),
        (["DTSTART;TZID=America/New_York:20260105T200000", "RRULE:FREQ=WEEKLY"], "Gym at 20:00 America/New_York", "every monday at 20:00 America/New_York"),
        (["DTSTART;TZID=Europe/Paris:20260131T100000", "RRULE:FREQ=MONTHLY;BYMONTHDAY=-1"], "Gym at 10:00", "every month on the last day at 10:00"),
    ],
)  # fmt: skip
def test_a_repeat_becomes_words(lines, what, words):
    assert todos(event(*lines)).value == [(what, None, words, None)]


def test_a_repeat_with_an_end_gives_each_time_to_come():
    series = event("DTSTART:20261228T100000", "RRULE:FREQ=WEEKLY;COUNT=6", "EXDATE:20270118T100000")
    result = todos(series, event("RECURRENCE-ID:20270125T100000", "DTSTART:20270126T170000"))
    what = "Gym at 10:00; repeats: every monday from 2026-12-28, 6 times"
    assert [todo[:2] for todo in result.value] == [
        (what, date(2027, 1, 11)),
        (what, date(2027, 2, 1)),
        ("Gym at 17:00", date(2027, 1, 26)),
    ]


def test_a_repeat_that_ended_is_one_done_todo():
    result = todos(event(MONDAY, "RRULE:FREQ=DAILY;UNTIL=20260301T090000Z"))
    what = "Gym at 10:00; repeats: every day from 2026-01-05 until 2026-03-01"
    assert result.value == [(what, date(2026, 3, 1), None, date(2026, 3, 1))]


def test_what_words_cannot_say_is_named():
    result = todos(event(MONDAY, "RRULE:FREQ=DAILY;UNTIL=20300101", "EXDATE:20270201T090000Z"))
    assert result.value == [("Gym at 10:00; repeats: from 2026-01-05 until 2030-01-01", None, "every day at 10:00", None)]  # fmt: skip
    assert "Gym on 2027-02-01" in result.notes and "until you stop it" in result.notes
    # The words would come on the last day of a short month, which this rule skips.
    result = todos(event("DTSTART;VALUE=DATE:20260131", "RRULE:FREQ=MONTHLY"))
    assert {todo[1].day for todo in result.value} == {31} and "only the next" in result.notes


@pytest.mark.parametrize(
    "rule",
    ["FREQ=MINUTELY", "FREQ=DAILY;INTERVAL=0", "FREQ=DAILY;BYMONTHDAY=30;BYMONTH=2", "FREQ=MONTHLY;BYDAY=9MO"],
)  # fmt: skip
def test_a_rule_that_gives_no_days_stays_in_the_text(rule):
    result = todos(event(MONDAY, f"RRULE:{rule}"))
    assert rule in result.value[0][0] and "only the first time" in result.notes


def test_times_beside_the_rule_are_todos_of_their_own():
    result = todos(event("DTSTART:20270324T100000", "RRULE:FREQ=WEEKLY;BYDAY=MO", "RDATE:20270402T100000"))  # fmt: skip
    assert [todo[1:3] for todo in result.value] == [
        (None, "every monday at 10:00 from 2027-03-29"),
        (date(2027, 3, 24), None),
        (date(2027, 4, 2), None),
    ]


def test_a_repeating_task_that_is_overdue_stays_due():
    def days(rule):
        task = event("DUE;VALUE=DATE:20261201", f"RRULE:FREQ=MONTHLY{rule}", kind="VTODO")
        return [todo[1] for todo in todos(task).value]

    assert days("") == [date(2026, 12, 1)]
    assert days(";COUNT=3") == [date(2026, 12, 1), date(2027, 2, 1)]


def test_the_end_is_kept_if_the_title_has_the_start():
    program, lunch = Program(), event("DTSTART:20270201T120000", "DURATION:PT2H", title="At 12:00")
    assert program.bring(calendar(lunch), "todos").value[0][0] == "At 12:00; ends: 14:00"
    assert "DTEND:20270201T130000Z" in exported(program.source, "ics", "todos")


def test_the_end_of_a_span_is_not_exported_as_its_start():
    [found] = events(export('todos = [Todo("talk 2 to 3pm", date(2027, 2, 1))]'))
    assert found.start == date(2027, 2, 1)


@pytest.mark.parametrize("days", [30, 300, 900])
@pytest.mark.parametrize(
    "lines",
    [["RRULE:FREQ=WEEKLY;UNTIL=20280601"], ["RRULE:FREQ=WEEKLY;COUNT=60"], ["RRULE:FREQ=WEEKLY", "RDATE:20270120T090000Z"]],
)  # fmt: skip
def test_a_repeat_adds_nothing_on_a_later_day(monkeypatch, lines, days):
    program, content = Program(), calendar(event(MONDAY, *lines))
    assert program.bring(content, "todos").added
    later = NOW + timedelta(days)
    monkeypatch.setattr("selfmod.tables.personal.calendar_import.real_clock", lambda: later)
    assert program.bring(content, "todos").added == 0


def test_a_class_of_ones_own_and_a_new_collection():
    content = calendar(event("DTSTART:20270201T090000Z", "LOCATION:York"))
    own = "@dataclass\nclass Meet:\n    title: str\n    start: datetime\n    location: str\nmeets: list[Meet] = []"
    assert brought(content, "meets", own).value == [("Gym", datetime(2027, 2, 1, 10), "York")]
    assert brought(content, "events").value == [{"what": "Gym at 10:00; place: York", "due": date(2027, 2, 1), "remind": None, "done": None}]  # fmt: skip


@pytest.mark.parametrize(
    "content",
    [calendar(event("DTSTART:2027")), calendar(event(MONDAY, MONDAY)), calendar(event(MONDAY))[:-16], calendar(event(MONDAY, "EXDATE:x"))],
)  # fmt: skip
def test_faulty_files_are_refused(content):
    with pytest.raises(SelfmodError):
        brought(content, "todos")


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "icalendar", None)
    with pytest.raises(MissingExtra):
        todos()
    with pytest.raises(MissingExtra):
        exported("rows = [date(2027, 1, 1)]", "ics")


OWN = """todos = [
    Todo("dentist at 3pm; place: York", date(2027, 2, 1), datetime(2027, 1, 31, 18, 0)),
    Todo("tax", date(2026, 12, 1)),
    Todo("tax", date(2026, 12, 1)),
    Todo("call Bo", remind=datetime(2027, 7, 1, 9, 0)),
    Todo("standup at 10:00-10:15", date(2027, 1, 7), "every monday at 9:50 America/New_York"),
    Todo("read John 13:16 at 7:30", date(2027, 2, 2)),
    Todo("someday"),
    Todo("paid", date(2027, 2, 1), done=date(2027, 1, 1)),
    Todo("drink", remind="every 2 hours from 2027-01-01 09:00"),
]
people = [Person("Ann", "secret", (3, 22), 1980), Person("Leap", birthday=(2, 29)), Person("Bo")]"""


def export(more, name="todos"):
    return exported(Program(more).source, "ics", name)


def events(text):
    return Calendar.from_ical(text).walk("VEVENT")


def test_an_export_has_what_is_dated_and_open():
    text = export(OWN)
    lines = re.findall(r"(?m)^(?:SUMMARY|DTSTART|DTEND|RRULE|TRIGGER).*(?=\r)", text.partition("BEGIN:VEVENT")[2])  # fmt: skip
    tax = ["SUMMARY:tax", "DTSTART;VALUE=DATE:20261201", "DTEND;VALUE=DATE:20261202"]
    assert lines == [
        *("SUMMARY:dentist at 3pm", "DTSTART:20270201T140000Z", "DTEND:20270201T150000Z", "TRIGGER:-PT21H"),
        *tax, *tax,
        *("SUMMARY:call Bo", "DTSTART:20270701T070000Z", "DTEND:20270701T080000Z", "TRIGGER:P0D"),
        *("SUMMARY:standup at 10:00-10:15", "DTSTART:20270107T090000Z", "DTEND:20270107T091500Z"),
        *("SUMMARY:standup at 10:00-10:15", "DTSTART;TZID=America/New_York:20270111T100000", "DTEND;TZID=America/New_York:20270111T101500", "RRULE:FREQ=WEEKLY;BYDAY=MO", "TRIGGER:-PT10M"),
        *("SUMMARY:read John 13:16 at 7:30", "DTSTART;VALUE=DATE:20270202", "DTEND;VALUE=DATE:20270203"),
    ]  # fmt: skip
    assert "TZID:America/New_York" in text and events(text)[0]["DESCRIPTION"] == "place: York"
    held, notes = calendar_contents("todos", data_of(Program(OWN).source)["todos"])
    assert held == 6 and [re.search('"(\\w+)', note)[1] for note in notes] == ["someday", "paid", "drink"]  # fmt: skip


def test_uids_differ_for_twins_and_outlast_other_changes():
    def uids(source):
        return [str(found["UID"]) for found in events(export(source))]

    before = uids(OWN)
    changed = OWN.replace("todos = [", 'todos = [Todo("new", date(2027, 5, 5)),')
    assert len(set(before)) == len(before)
    assert uids(changed.replace("date(2027, 2, 1), datetime", "date(2027, 2, 9), datetime"))[1:] == before  # fmt: skip


@pytest.mark.parametrize(
    "words",
    [
        "every day at 2:30am", "every weekday at 7", "every sunday at 9", "every other friday from 2027-01-08", "every 3 days from 2027-01-01",
        "first monday of every month", "last friday of every month", "every month on the 30th", "every month on the 31st", "every month on the 1st and 15th",
        "every 3 months from 2027-02-10", "every year on 29 february", "every year on 3 march", "30 8 * * 1-5", "@weekly",
    ],
)  # fmt: skip
def test_an_exported_rule_comes_on_the_days_of_its_words(words):
    [found] = events(export(f"todos = [Todo('x', remind={words!r})]"))
    timing, start = read_repeat(words, NOW), found["DTSTART"].dt
    moment = start
    for run in islice(rrulestr(found["RRULE"].to_ical().decode(), dtstart=start), 1, 100):
        moment = timing.next_after(moment)
        assert moment.astimezone(timing.zone).date() == run.date()


@pytest.mark.parametrize(
    "times", [("20270201", "20270204"), ("20270327T200000Z", "20270329T080000Z")]
)
def test_an_event_of_several_days_keeps_its_end(times):
    program, content = Program(), calendar(event(f"DTSTART:{times[0]}", f"DTEND:{times[1]}"))
    program.bring(content, "todos")
    [before], [after] = events(content), events(exported(program.source, "ics", "todos"))
    assert (after.start, after.end) == (before.start, before.end)


def test_birthdays_are_yearly_and_tell_nothing_else():
    text = export(OWN, "people")
    assert [(found["SUMMARY"], found["DTSTART"].dt, found["RRULE"].to_ical()) for found in events(text)] == [
        ("Birthday: Ann", date(1980, 3, 22), b"FREQ=YEARLY"),
        ("Birthday: Leap", date(2000, 2, 29), b"FREQ=YEARLY;BYMONTHDAY=-1;BYMONTH=2"),
    ]  # fmt: skip
    assert "secret" not in text


@pytest.mark.parametrize(
    "rows",
    ['[{"place": "Rome", "from": "2027-05-01"}]', '{"Rome": date(2027, 5, 1)}', '[(date(2027, 5, 1), "Rome")]'],
)  # fmt: skip
def test_any_collection_with_a_date_exports(rows):
    [found] = events(export(f"rows = {rows}", "rows"))
    assert (found["SUMMARY"], found["DTSTART"].dt) == ("Rome", date(2027, 5, 1))


def test_a_collection_with_no_date_is_refused():
    with pytest.raises(SelfmodError, match="nothing for a calendar"):
        export("groceries = ['eggs']", "groceries")


def test_text_stays_text():
    what = "a, b; c\x1b[2J\r\nEND:VEVENT\nBEGIN:VEVENT\rC:\\new " + "é" * 80
    [found] = events(export(f"todos = [Todo({what!r}, date(2027, 5, 1))]"))
    assert found["SUMMARY"] == "a, b; c\\x1b[2J"
    assert found["DESCRIPTION"] == "END:VEVENT\nBEGIN:VEVENT\nC:\\new " + "é" * 80


@pytest.mark.parametrize(("name", "held"), [("todos", 6), ("people", 2)])
def test_importing_ones_own_export_adds_nothing(name, held):
    result = Program(OWN).bring(export(OWN, name), name)
    assert (result.added, result.skipped) == (0, held)


def test_an_exported_todo_that_is_done_by_now_does_not_come_back():
    todo = 'todos = [Todo("call Bo", remind=datetime(2027, 7, 1, 9, 0){})]'
    finished = Program(todo.format(", done=date(2027, 1, 6)"))
    assert finished.bring(export(todo.format("")), "todos").added == 0


def test_an_exported_event_that_was_moved_is_new():
    moved = export(OWN).replace("20270701T0", "20270702T0")
    result = Program(OWN).bring(moved, "todos")
    assert result.added == 1 and result.value[-1][1] == date(2027, 7, 2)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ics", calendar(event("DTSTART:20270201T020000Z"), event(MONDAY, "RRULE:FREQ=WEEKLY", title="Run"), event(MONDAY, "RRULE:FREQ=WEEKLY;COUNT=56", title="Row"))),
        ("a.csv", "Task,Due,Created\nGym,2027-02-01T02:00:00Z,\nRun,,2026-02-01T02:00:00Z\n"),
    ],
)  # fmt: skip
def test_a_file_adds_nothing_in_another_zone(tmp_path, monkeypatch, name, content):
    chat, file = Chat(tmp_path / "memory" / "program.py", Program().source), tmp_path / name

    def added(text):
        file.write_text(text)
        said = cli("import", chat.path, file, "--into", "todos", "--yes").said
        return int(re.search(r"Added (\d+)", said)[1])

    assert added(content) > 1
    monkeypatch.setenv("TZ", "America/Los_Angeles")
    assert added(content) == 0
    assert added(content.replace("Gym", "Swim")) == 1
