"""A save is stopped dead before each of its calls to the system in turn."""

import os
import shutil
import sys
from itertools import count

import pytest
from harness import FULL, git
from workspaces import WorkspaceChat

from selfmod.folder.workspace.subject import Workspace
from selfmod.turn.changes import Action
from selfmod.turn.proposal import Origin, Proposal

STRIDE = 1 if FULL else 17
FINISHED, FAILED, KILLED = 0, 1, 9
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
    found = (path for path in root.rglob("*") if path.is_file())
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in found
        if not {".git", ".selfmod"} & {*path.parts}
    }


def save(root, dying_at):
    """Saves in a process of its own, and returns its exit status."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        workspace, calls = Workspace(root), count(1)
        draft = workspace.draft()
        for action in ACTIONS:
            draft.do(action)
        proposal = workspace.propose(draft, Proposal(Origin("all of it", "repair")))

        def mortal(call):
            return lambda *words, **named: (
                os._exit(KILLED) if next(calls) == dying_at else call(*words, **named)
            )

        for name in CALLS:
            setattr(os, name, mortal(getattr(os, name)))
        with workspace.locked():
            workspace.commit(proposal)
        os._exit(FINISHED)
    finally:
        os._exit(FAILED)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_every_file_is_old_or_every_file_is_new(tmp_path):
    workspace = WorkspaceChat(tmp_path / "start")
    for name in "abd":
        workspace.put(f"docs/{name}.md", name)
    workspace.session.catch_up()
    old = files(workspace.path)
    new = {path: content for path, content in old.items() if path not in ("docs/b.md", "docs/d.md")}
    new |= {"docs/a.md": b"b", "docs/old/a.md": b"a\nmoved\n", "docs/new/c.md": b"c"}
    new["docs/todo.md"] += b"- tea\n"
    outcomes = set()
    for point in count(1, STRIDE):
        root = shutil.copytree(workspace.path, tmp_path / str(point))
        status = save(root, dying_at=point)
        with Workspace(root).locked():  # which recovers
            is_saved = "all of it" in git(root, "log", "--format=%s")
        assert files(root) == (new if is_saved else old), f"killed at call {point}"
        assert git(root, "status", "--porcelain") == "", f"killed at call {point}"
        outcomes.add((status, is_saved))
        if status != KILLED:
            break
    assert outcomes == {(KILLED, False), (KILLED, True), (FINISHED, True)}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_the_journal_holds_a_name_that_is_not_utf8(tmp_path):
    workspace, name = WorkspaceChat(tmp_path / "ws"), os.fsdecode(b"docs/caf\xe9.md")
    workspace.put(name, "x")
    folder = Workspace(workspace.path)
    draft = folder.draft()
    draft.do(Action("move", (name, "docs/cafe.md")))
    with folder.locked():
        folder.commit(folder.propose(draft, Proposal(Origin("rename it", "repair"))))
    assert workspace.text("docs/cafe.md") == "x" and workspace.is_clean()
