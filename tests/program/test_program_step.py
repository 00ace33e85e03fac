"""A step works on a copy of the draft."""

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS

from selfmod.program.draft import ProgramDraft
from selfmod.program.runner import Runner
from selfmod.program.step import ProgramStep
from selfmod.source.reply import parse_reply
from selfmod.turn.proposal import Origin


@pytest.fixture
def draft(tmp_path):
    runner = Runner(tmp_path / "program.py")
    return ProgramDraft(runner, runner.load(BASE.encode()))


def step_on(draft, text):
    step = ProgramStep(draft)
    step.run_edit(parse_reply(text), {})
    step.finish()
    return step


def test_a_step_leaves_the_earlier_draft_as_it_was(draft):
    before = draft.proposal(Origin("")).needs, repr(vars(draft))
    step = step_on(draft, 'todos = ["new"]  # a comment\nprint(todos)')
    assert step.has_changed and step.output == "['new']\n"
    assert step.overwritten and step.draft.overwritten == step.overwritten
    assert (draft.proposal(Origin("")).needs, repr(vars(draft))) == before


def test_only_a_reply_that_gives_the_draft_by_itself_is_kept_to_run_again(draft):
    first = step_on(draft, ADD_EGGS).draft
    assert (first.version.text, first.proposal(Origin("")).reply) == (WITH_EGGS, ADD_EGGS)
    second = step_on(first, ADD_EGGS)
    assert second.draft.proposal(Origin("")).reply == ""
    assert {change.new.text for change in second.added_again()} == {"eggs"}
