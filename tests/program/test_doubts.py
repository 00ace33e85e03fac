"""Valid replies that seem to miss the request go back to the model once."""

import pytest

SHED = """# Keep my shed in order.
from datetime import date

jobs = ["oil the hinge", "sand the bench", "paint the garden bench"]
loans = [
    {"tool": "drill", "kind": "power", "deposit": 20, "due": date(2019, 4, 2)},
    {"tool": "sander", "kind": "power", "deposit": 15, "due": date(2019, 12, 28)},
    {"tool": "rake", "kind": "hand", "deposit": 5, "due": date(2019, 6, 1)},
    {"tool": "spade", "kind": "hand", "deposit": 5, "due": date(2019, 7, 1)},
]
values = {"drill": 90, "rake": 12}
chores = []
labels = []
"""
LEND = 'loans.append({{"tool": "saw", "kind": "{}", "deposit": {}, "due": None}})'.format
COUNT = "def {}():\n    print(len(jobs))".format

# A request, a doubtful reply, part of its hint, and a right reply.
DOUBTFUL = [
    ("the hinge is oiled", "del jobs[1]", 'jobs[0] is "oil the hinge"', "del jobs[0]"),
    ("painted the garden bench", "del jobs[1:]", 'jobs[2] is "paint the garden bench"', "del jobs[2]"),
    ("the drill loan was 25", 'values["drill"] = 25', "loans[0] is", 'loans[0]["deposit"] = 25'),
    ("the rake is due on the 9th", 'loans[2]["due"] = date(2031, 1, 9)', ".replace(day=9)", 'loans[2]["due"] = date(2019, 6, 9)'),
    ("the rake is due 9 May", 'loans[2]["due"] = date(2031, 5, 9)', "(month=5, day=9)", 'loans[2]["due"] = date(2019, 5, 9)'),
    ("lent the saw", LEND("hand", 40), "no amount", LEND("hand", 0)),
    ("lent the saw for 8", LEND("manual", 8), '"power", "hand"', LEND("hand", 8)),
    ("add a command left that counts jobs", COUNT("count"), "`def left`", COUNT("left")),
    ("a command to count jobs, call it left", COUNT("count"), "`def left`", COUNT("left")),
    ("remind me to sweep", 'labels.append("sweep")', '`chores.append("sweep")`', 'chores.append("sweep")'),
    ("how many jobs are there?", COUNT("count"), "a question", "print(len(jobs))"),
    ("remove the hinge from my jobs", 'jobs.append("hinge")', "jobs[0] is", "del jobs[0]"),
]  # fmt: skip


@pytest.fixture
def shed(chat_with):
    return chat_with(SHED)


@pytest.mark.parametrize(("asked", "doubtful", "hint", "right"), DOUBTFUL)
def test_a_doubt_is_put_to_the_model_and_costs_no_retry(shed, asked, doubtful, hint, right):
    outcome = shed.say(doubtful, right, request=asked)
    first, second = shed.model.prompts
    assert hint in second.messages[-1].text
    assert second.messages[:-1] == first.messages[:-1]
    assert second.messages[-1].text.count("Request:") == 1
    assert (outcome.attempts, outcome.error, shed.causes) == (2, None, [])


@pytest.mark.parametrize(("asked", "doubtful"), [row[:2] for row in DOUBTFUL])
def test_a_repeated_reply_stands(shed, asked, doubtful):
    outcome = shed.say(doubtful, request=asked, retries=1)
    assert (outcome.status, outcome.attempts) == ("saved", 2)


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        *((asked, right) for asked, _, _, right in DOUBTFUL),
        ("drop the first job", "del jobs[0]"),
        ("drop the bench jobs", "del jobs[1:]"),
        ("all done but the hinge", "del jobs[1:]"),
        ("the drill would fetch 70 now", 'values["drill"] = 70'),
        ("the sander is due on 4 January", 'loans[1]["due"] = date(2020, 1, 4)'),
        ("the rake is due a year later", 'loans[2]["due"] = date(2020, 6, 1)'),
        ("lent the saw for forty", LEND("hand", 40)),
        ("lent the saw for 8, under cutting", LEND("cutting", 8)),
        ("add a command that counts jobs", COUNT("count")),
        ("add a command to count jobs", COUNT("count")),
        ("new command pls: tally. should count jobs", COUNT("tally")),
        ("how about adding a job to sweep?", 'jobs.append("sweep")'),
        ("drop the car off at the garage", 'jobs.append("drop the car off at the garage")'),
        ("lent the saw", 'loans.append({"tool": "saw", "id": 6})'),
    ],
)
def test_a_right_reply_is_not_doubted(shed, asked, reply):
    outcome = shed.say(reply, request=asked, retries=1)
    assert (outcome.attempts, outcome.error) == (1, None)


def test_a_follow_up_may_point_to_an_earlier_item(shed):
    shed.say('jobs.append("wax the floor")', request="wax the floor")
    outcome = shed.say('jobs[3] = "wax the bench"', request="I meant the bench", retries=1)
    assert (outcome.status, outcome.attempts) == ("saved", 1)


def test_each_kind_of_doubt_is_raised_once(shed):
    replies = LEND("manual", 8), 'loans[-1]["kind"] = "hand tool"', LEND("other", 8)
    outcome = shed.say(*replies, request="lent a saw for 8, like the drill")
    assert (outcome.status, outcome.attempts) == ("saved", 3)
    assert [loan["kind"] for loan in shed.value("loans")[3:]] == ["hand", "other"]


def test_with_no_retries_nothing_is_doubted(shed):
    assert shed.say("del jobs[1]", request="the hinge is oiled").attempts == 1


def test_a_search_that_finds_nothing_is_shown_the_likely_item(shed):
    outcome = shed.say("jobs = [j for j in jobs if j != 'hinge']", request="hinge done", retries=1)
    assert 'jobs[0] is "oil the hinge"' in shed.model.last_message
    assert (outcome.status, outcome.attempts) == ("unchanged", 2)


def test_an_unknown_name_is_answered_with_the_known_ones(shed):
    shed.say("print(rides)", "print(jobs)")
    assert "jobs, loans, values" in shed.causes[0]
