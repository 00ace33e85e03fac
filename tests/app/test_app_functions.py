"""The functions that every front end calls: they print nothing, and a plan changes nothing."""

import ast
from pathlib import Path

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, YES, ScriptedPerson, answering, git, says

from selfmod.app import folders, history, pending, programs, session, trust
from selfmod.app.check import Check
from selfmod.app.testing import Rate
from selfmod.folder.agent.trust import Untrusted, trusted_manifest
from selfmod.program.scenarios import Scenario
from selfmod.turn.approval import Policy
from selfmod.turn.events import Approve, follow
from selfmod.turn.pending import folder as pending_folder


@pytest.fixture(autouse=True)
def nothing_is_printed(capfd):
    yield
    assert capfd.readouterr() == ("", "")


def test_no_module_imports_a_terminal_library():
    imported = set()
    for file in Path(session.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                name = getattr(node, "module", node.names[0].name)
                imported.add(name.partition(".")[0])
    assert "selfmod" in imported and imported.isdisjoint({"argparse", "rich", "prompt_toolkit"})


def test_an_undo_is_planned_then_approved_by_answering_its_event(chat):
    chat.say(ADD_EGGS)
    proposal, save = follow(history.plan_undo(chat.program, None, None, Policy()))
    assert (proposal.summary(), chat.text) == (('- groceries: "eggs"',), WITH_EGGS)
    assert follow(save, answering(ScriptedPerson(Approve()))).status == "saved"
    assert chat.text == BASE


def test_nothing_is_forgotten_until_the_plan_is_followed(chat):
    chat.say(ADD_EGGS)
    plan, erase = follow(history.plan_forget(chat.program, "eggs"))
    assert (plan.versions, chat.text) == (1, WITH_EGGS)
    follow(erase)
    assert "eggs" not in git(chat.path.parent, "log", "-p")


def test_a_folder_is_trusted_only_after_it_was_shown(tmp_path):
    inbox = programs.new(str(tmp_path / "inbox"), "inbox")
    (broken := tmp_path / "broken").mkdir()
    (broken / "AGENT.md").write_text("Sort.\n")
    (broken / "program.py").write_text("oops(")
    [request], [problem] = trust.plan_trust(tmp_path)
    assert request.folder == inbox and "broken" in problem
    assert f"send files to {tmp_path / 'receipts'} (which is missing)" in request.rights
    with pytest.raises(Untrusted):
        trusted_manifest(inbox)
    trust.give_trust([request])
    assert trusted_manifest(inbox).folder == inbox


def test_a_move_is_planned_then_saved(tmp_path):
    root = programs.new(str(tmp_path / "desk"), "workspace")
    plan = folders.plan_move("docs/notes.md", "docs/facts.md", root)
    assert plan.repair.moves == {"docs/notes.md": "docs/facts.md"}
    assert (root / "docs/notes.md").exists()
    assert follow(folders.repair(plan, programs.policy_of(False, ["instructions"]))).commit
    assert (root / "docs/facts.md").exists() and Check(root).report().new == []


def test_a_damaged_proposal_is_listed_and_can_be_rejected(chat):
    damaged, sound = (chat.say(ADD_EGGS, policy=Policy()).pending for _ in range(2))
    (pending_folder() / f"{damaged}.json").write_text("{")
    listed = {type(waiting): waiting for waiting in pending.list_all()}
    assert listed[pending.DamagedProposal].id == damaged
    assert listed[pending.Preview].proposal.summary() == ('+ groceries: "eggs"',)
    pending.reject(damaged)
    assert [waiting.entry.id for waiting in pending.list_all()] == [sound]


def test_work_within_a_chat_counts_towards_its_cap(chat):
    own = chat.session.meter
    own.cap = 1
    with session.open_meter(None, None, None, own) as meter:
        assert meter.model is own.model
    with session.open_meter(says("hi"), None, 5, own) as meter:
        assert (meter.model is own.model, meter.cap) == (False, 1)


def test_to_allow_a_kind_implies_yes():
    assert programs.policy_of(False, ["loss"]) == Policy(True, frozenset({"loss"}))
    assert (programs.policy_of(True, []), programs.policy_of(False, [])) == (YES, Policy())


def test_a_rate_groups_its_failures():
    rate = Rate.of(Scenario(("hi",), (), None), ["late", "", "wrong", "late"])
    assert rate == Rate(("hi",), 1, 4, ["late", "late", "wrong"])
