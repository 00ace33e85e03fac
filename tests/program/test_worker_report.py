"""Reading what confined code reports or asks, which may be anything."""

import json

import pytest

from selfmod.errors import BadReply
from selfmod.program.grants import Secrets
from selfmod.program.report import NeedsGrant, NotFound, Undefined, WorkerReport
from selfmod.program.verbs import Scope
from selfmod.sandbox.access import Access, Limits
from selfmod.sandbox.run import TaskResult

PROGRAM = "a = 1\nb = a.upper()\n"
NESTED = "[" * 100_000
MISSHAPEN = ["", "null", "{}", "[1]", '[[], "", "", "", 1]', '["", "", "", "", "x"]', NESTED]


def report_of(lines, output="", stopped=""):
    return WorkerReport.of(TaskResult(output, lines, stopped, "", b"", 0), Limits.for_size(0))


def raised(kind, message, where="program", line=2, stage="run"):
    return {"error": json.dumps([stage, kind, message, where, line])}


@pytest.mark.parametrize(
    ("lines", "kind", "start"),
    [
        (raised("OddError", "no"), BadReply, "OddError: no at line 2, `b = a.upper()`."),
        (raised("OddError", "no", "reply", 1), BadReply, "OddError: no at `go()`."),
        (raised("OddError", "no", line=10**30), BadReply, "OddError: no."),
        (raised("OddError", "no", line=-1), BadReply, "OddError: no."),
        (raised("OddError", "\udc80", line=0), BadReply, "OddError: \udc80."),
        (raised("OddError", "no", stage="load"), BadReply, "It fails while loading: OddError"),
        (raised("Refused", "Not that.", "reply", 1), BadReply, "At `go()`: Not that."),
        (raised("SystemExit", "3"), BadReply, "It exited with an error: status 3"),
        (raised("KeyError", "'k'", line=0), NotFound, "KeyError: 'k'. It is not there."),
        (raised("NameError", "c", line=0), Undefined, "NameError: c. Use a name"),
        ({"wants": "network"}, NeedsGrant, "It needs the network"),
    ],
)
def test_a_failure_is_worded_for_the_model(lines, kind, start):
    failure = report_of(lines).failure(PROGRAM, "go()")
    assert type(failure) is kind and str(failure).startswith(start)


@pytest.mark.parametrize("text", MISSHAPEN, ids=range(len(MISSHAPEN)))
def test_a_line_without_its_shape_counts_as_missing(text):
    report = report_of({"error": text, "test/t": text, "overwritten": text})
    assert str(report.failure(PROGRAM)) == "The run was stopped: it ended the process early."
    assert report.test_failures(PROGRAM) == {"t": "its result cannot be read"}
    assert report.overwritten is None


def test_a_run_that_the_sandbox_stopped_is_not_done_whatever_it_says():
    assert report_of({"done": ""}).is_done
    assert not report_of({"done": ""}, stopped="it crashed").is_done


def test_a_tests_failure_quotes_its_line():
    report = report_of({"test/good": '["", 0]', "test/bad": '["AssertionError", 1]'})
    assert report.test_failures(PROGRAM) == {"good": "", "bad": "AssertionError at `a = 1`"}


def test_a_failure_asks_only_for_full_paths_and_variables_that_are_set(tmp_path, monkeypatch):
    monkeypatch.setenv("IS_SET", "1")
    denied = {"denied/1": str(tmp_path / "notes.txt"), "denied/2": "relative.txt"}
    failure = report_of(denied | {"unset/IS_SET": "", "unset/IS_NOT_SET": ""}).failure(PROGRAM)
    assert failure.access == Access((str(tmp_path),), variables=("IS_SET",))


def test_a_guess_at_a_lost_change_is_told_only_if_no_data_changed():
    report = report_of({"filled/cache": "add"})
    assert "`cache` is not kept" in report.remarks(has_changed_data=False)[0]
    assert report.remarks(has_changed_data=True) == ()


def test_a_secret_is_masked_in_all_that_is_shown(monkeypatch):
    monkeypatch.setenv("PIN", secret := "hunter2-hunter2")
    lines = raised("OddError", f"bad {secret}") | {"denied/1": f"/{secret}"}
    report = report_of(lines, output=secret).masked(Secrets(["PIN"]))
    assert (report.output, report.denied, report.raised.message) == (
        "[PIN]",
        ("/[PIN]",),
        "bad [PIN]",
    )


def ask(question):
    return json.loads(Scope({"echo": lambda text, more=None: [text, more]}).answer(question))


def test_a_verb_gets_its_arguments_as_text():
    assert ask('["echo", [4], {"more": {"a": 1}}]') == {"value": ["4", "a: 1"]}
    assert ask('["echo", ["\\udc80"], {}]') == {"value": ["\udc80", None]}
    assert ask('["echo", [[]], {}]')["error"] == "Write it as echo(text, more), with text for each."


@pytest.mark.parametrize(
    "question",
    ['["other", [], {}]', '["echo", [], [3]]', '["echo", 1, {}]', "", NESTED],
    ids=range(5),
)
def test_any_other_question_is_refused(question):
    assert ask(question)["error"] == "That is not a verb."
