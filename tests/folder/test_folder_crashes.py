"""A save is stopped dead before each of its calls to the system in turn."""

import os
import shutil

import pytest
from harness import git, slow
from workspaces import Desk

from selfmod.folder.workspace.subject import Workspace
from selfmod.turn.changes import Action
from selfmod.turn.proposal import Origin, Proposal

CALLS = "link", "unlink", "replace", "rename", "mkdir", "rmdir", "utime", "fsync"
ACTIONS = [
    Action("append", ("docs/todo.md", "- tea")),
    Action("move", ("docs/a.md", "docs/old/a.md")),
    Action("move", ("docs/b.md", "docs/a.md")),
    Action("append", ("docs/old/a.md", "moved")),
    Action("write", ("docs/new/c.md", "c")),
    Action("remove", ("docs/d.md",)),
]


def files(root):
    found = (each for each in root.rglob("*") if each.is_file())
    return {
        each.relative_to(root): each.read_bytes()
        for each in found
        if not {".git", ".selfmod"} & {*each.parts}
    }


def save(root, dying_at):
    """In a process of its own. Returns whether it came to its end."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
    try:
        workspace, calls = Workspace(root), iter(range(1, 10**6))
        draft = workspace.draft()
        for action in ACTIONS:
            draft.do(action)
        proposal = workspace.propose(draft, Proposal(Origin("all of it", "repair")))

        def mortal(call):
            return lambda *words, **named: (
                os._exit(9) if next(calls) == dying_at else call(*words, **named)
            )

        for name in CALLS:
            setattr(os, name, mortal(getattr(os, name)))
        with workspace.locked():
            workspace.commit(proposal)
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("stride", [17, pytest.param(1, marks=slow)])
def test_every_file_is_old_or_every_file_is_new(tmp_path, stride):
    desk = Desk(tmp_path / "start")
    for name in "abd":
        desk.put(f"docs/{name}.md", name)
    desk.session.catch_up()
    old, seen = files(desk.path), set()
    assert save(shutil.copytree(desk.path, tmp_path / "whole"), 0)
    new = files(tmp_path / "whole")
    for point in range(1, 500, stride):
        root = shutil.copytree(desk.path, tmp_path / str(point))
        has_ended = save(root, point)
        with Workspace(root).locked():
            is_saved = "all of it" in git(root, "log", "--format=%s")
        assert files(root) == (new if is_saved else old), point
        assert git(root, "status", "--porcelain") == ""
        seen.add(is_saved)
        if has_ended:
            break
    assert has_ended and seen == {False, True}
