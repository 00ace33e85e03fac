"""Doing something once, with a crash at each step in turn."""

from contextlib import suppress

import pytest
from clocked_daemon import Killed

from selfmod.state.once import Attempt, Once
from selfmod.subprocesses import CommandFailed, Unanswered


class Deed:
    """Its attributes stand for what is on disk."""

    def __init__(self, leaves_evidence):
        self.is_noted, self.times_done, self.confirmed = False, 0, []
        self.evidence = (lambda: self.times_done > 0) if leaves_evidence else None

    def run(self, killed_before="", error=None):
        def reach(step):
            if step == killed_before:
                raise Killed

        def note():
            reach("note")
            self.is_noted = True

        def act():
            reach("act")
            if error:
                raise error
            self.times_done += 1
            return "result"

        def confirm(attempt):
            reach("confirm")
            self.is_noted = False
            self.confirmed.append(attempt)

        with suppress(Killed):
            once = Once(confirm, self.evidence, failures=(CommandFailed, Unanswered))
            return once.run(note, act, self.is_noted)


@pytest.mark.parametrize(
    ("leaves_evidence", "killed_before", "times_done", "attempt"),
    [
        (True, "note", 1, Attempt("done", "result")),
        (True, "act", 1, Attempt("done", "result")),
        (True, "confirm", 1, Attempt("done")),
        (False, "note", 1, Attempt("done", "result")),
        (False, "act", 0, Attempt("in doubt")),
        (False, "confirm", 1, Attempt("in doubt")),
    ],
)
def test_after_a_crash_it_is_finished_repeated_or_reported(
    leaves_evidence, killed_before, times_done, attempt
):
    deed = Deed(leaves_evidence)
    deed.run(killed_before)
    assert deed.run() == attempt
    assert (deed.times_done, deed.confirmed, deed.is_noted) == (times_done, [attempt], False)


@pytest.mark.parametrize(
    ("error", "fate"), [(CommandFailed("status 1"), "failed"), (Unanswered("too slow"), "in doubt")]
)
def test_an_expected_failure_is_confirmed(error, fate):
    deed = Deed(leaves_evidence=False)
    assert deed.run(error=error) == Attempt(fate, error=error)
    assert deed.confirmed == [Attempt(fate, error=error)]


def test_any_other_error_leaves_the_note_as_a_crash_would():
    deed = Deed(leaves_evidence=False)
    with pytest.raises(OSError, match="full"):
        deed.run(error=OSError("full"))
    assert deed.is_noted and not deed.confirmed
    assert deed.run() == Attempt("in doubt") and deed.times_done == 0


def test_recovery_alone_confirms_nothing_that_did_not_happen():
    confirmed = []
    assert Once(confirmed.append, evidence=lambda: False).recover() is None
    assert confirmed == []
