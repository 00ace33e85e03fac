"""What must hold of a program and its repository, whatever has happened to them."""

from harness import Chat, git


def hook(folder, name, script):
    path = folder / ".git" / "hooks" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def assert_agrees(path):
    """The file, the index and the last commit hold the same."""
    assert git(path.parent, "status", "--porcelain", "--", f":(literal){path.name}") == ""
    assert git(path.parent, "show", f"HEAD:./{path.name}") == path.read_text()


def assert_goes_on(path):
    """A new start leaves the file alone, brings git to agree with it, and can save."""
    content, chat = path.read_bytes(), Chat(path)
    chat.program.current()
    assert path.read_bytes() == content
    assert_agrees(path)
    outcome = chat.say("groceries.append('go on')", request="go on")
    assert outcome.status == "saved", outcome.error
    git(path.parent, "fsck", "--strict")
    assert not list((path.parent / ".git").rglob("*.lock"))
    assert git(path.parent, "status", "--porcelain") == ""
    assert "Edited by hand" not in chat.subjects()
