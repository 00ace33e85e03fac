"""Task managers' tables into todos. Today is 6 January 2027, in Berlin."""

from datetime import date, datetime

import pytest
from bringing_harness import Program, brought, in_berlin  # noqa: F401

from selfmod.tables.reading import Unclear

pytestmark = pytest.mark.usefixtures("in_berlin")
TODAY = date(2027, 1, 6)
TODOIST = """TYPE,CONTENT,DESCRIPTION,PRIORITY,INDENT,AUTHOR,RESPONSIBLE,DATE,DATE_LANG,TIMEZONE
meta,view_style=list,,,,,,,,
task,Bins,,4,1,,,every monday,en,Europe/Berlin
,,,,,,,,,
section,Home,,,,,,,,
task,Paint,two coats,1,1,,,2027-02-01 09:00,en,Europe/London
note,white,,,,,,,,
task,Buy brush,,4,2,,,tomorrow,en,Europe/Berlin
task,Water,,4,1,,,every 3 days,en,Europe/Berlin
"""


def test_todoist():
    result = brought(TODOIST, "todos")
    assert result.value == [
        ("Bins", None, "every monday", None),
        ("Paint at 10:00; notes: two coats; priority: 1; section: Home; comment: white", date(2027, 2, 1), None, None),
        ("Buy brush; date as written: tomorrow; part of: Paint; section: Home", None, None, None),
        ("Water; date as written: every 3 days; section: Home", None, None, None),
    ]  # fmt: skip
    assert '"tomorrow", "every 3 days"' in result.notes and not result.loses


def test_ticktick():
    result = brought(
        '"Date: 2027-01-06+0000"\n"Status: \n0 Normal\n1 Completed"\n'
        "List Name,Title,Due Date,Reminder,Repeat,Status,Completed Time,Timezone,Is All Day,taskId,parentId\n"
        "Inbox,Rent,2027-01-31T15:00:00+0000,,FREQ=MONTHLY;INTERVAL=1,0,,Asia/Tokyo,true,1,\n"
        "Inbox,Call,2027-02-01T09:00:00+0000,-PT30M,,0,2026-01-01T09:00:00+0000,Europe/Berlin,false,2,1\n"
        "Inbox,Old,,,,2,2026-12-30T23:30:00+0000,,,3,\n"
        "Inbox,Never,,,,-1,,,,4,\n",
        "todos",
    )
    assert result.value == [
        ("Rent; list: Inbox", date(2027, 2, 1), "every month on the 1st at 09:00", None),
        ("Call at 10:00; list: Inbox; part of: Rent", date(2027, 2, 1), datetime(2027, 2, 1, 9, 30), None),
        ("Old; list: Inbox", None, None, date(2026, 12, 31)),
    ]  # fmt: skip
    assert 'cancelled: "Never"' in result.notes


@pytest.mark.parametrize(
    ("content", "todos"),
    [
        ("Task ID,Completed At,Last Modified,Name,Section/Column,Due Date,Notes\n12,2026-12-02,2026-12-03,Logo,Doing,2026-12-01,blue\n", [("Logo; notes: blue; section/column: Doing", date(2026, 12, 1), None, date(2026, 12, 2))]),
        ("Card ID,Card Name,Due Date,List ID,List Name,Archived,Due Complete\nc1,Tiles,2027-02-01T23:30:00.000Z,l1,Bath,false,false\nc2,Old,,l1,Bath,true,false\n", [("Tiles at 00:30; list: Bath", date(2027, 2, 2), None, None), ("Old; list: Bath", None, None, TODAY)]),
        ("Subject,Due Date,Reminder On/Off,Reminder Date,Reminder Time,Date Completed,Priority,Status\nVisa,2/15/2027,True,2/1/2027,2:30:00 PM,,High,Not Started\nPay,,False,2/1/2027,9:00:00 AM,12/2/2026,Normal,Completed\n", [("Visa; priority: High", date(2027, 2, 15), datetime(2027, 2, 1, 14, 30), None), ("Pay", None, None, date(2026, 12, 2))]),
        ('Name,Status,Due\nShip,In progress,"February 1, 2027 3:00 PM (GMT-5)"\nPlan,Done,"December 1, 2026"\n', [("Ship at 21:00; status: In progress", date(2027, 2, 1), None, None), ("Plan", date(2026, 12, 1), None, date(2026, 12, 1))]),
        ("Task,Due,Done\nA,2027-02-01,no\nB,soon,x\nC,,2026-12-02\nD,,half\n", [("A", date(2027, 2, 1), None, None), ("B; date as written: soon", None, None, TODAY), ("C", None, None, date(2026, 12, 2)), ("D; marked: half", None, None, None)]),
        ("what,due,done\nA,46433,yes\n", [("A", date(2027, 2, 15), None, TODAY)]),
    ],
    ids=["asana", "trello", "outlook", "notion", "plain", "own names"],
)  # fmt: skip
def test_other_tables(content, todos):
    result = brought(content, "todos")
    assert result.value == todos and not result.loses


def test_an_ambiguous_date_is_asked_about():
    with pytest.raises(Unclear, match="Line 2, `Due`"):
        brought("Task,Due\nA,01/02/2027\n", "todos")
    assert brought("Task,Due\nA,01/02/2027\n", "todos", dates="dmy").value[0][1] == date(2027, 2, 1)


def test_a_table_that_has_the_fields_is_imported_as_any_other():
    result = brought("what,due,extra\nA,2027-02-01,x\n", "todos")
    assert result.value == [("A", date(2027, 2, 1), None, None)] and result.loses


def test_a_class_of_ones_own():
    own = "@dataclass\nclass Job:\n    title: str\n    done: bool\n    priority: int = 3\n    notes: str = ''\njobs: list[Job] = []"
    result = brought("Task,Done,Priority,Due\nA,yes,0,2027-02-01\nB,,,\n", "jobs", own)
    assert result.value == [("A", True, 0, "due: 2027-02-01"), ("B", False, 3, "")]


def test_a_task_that_was_completed_since_is_not_doubled():
    program = Program()
    program.bring("Task,Done\nA,no\nA,no\n", "todos")
    assert program.bring("Task,Done\nA,yes\nA,no\nB,no\n", "todos").added == 1


def test_renamed_columns_are_read_too():
    columns = (("Aufgabe", "what"), ("Fällig", "due"), ("Erledigt", "done"))
    result = brought("Aufgabe,Fällig,Erledigt\nA,15.02.2027,x\n", "todos", columns=columns)
    assert result.value == [("A", date(2027, 2, 15), None, TODAY)]


def test_a_task_is_not_done_for_having_any_word_as_its_day_of_completion():
    result = brought("Title,Completed At\nA,no\nB,n/a\nC,yes\nD,2027-01-02\n", "todos")
    assert [todo[3] for todo in result.value] == [None, None, TODAY, date(2027, 1, 2)]
    assert result.value[1][0] == "B; marked: n/a"
