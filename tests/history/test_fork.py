from harness import ADD_EGGS, BASE, WITH_EGGS, Chat, git
from in_process import assert_sound, cli, copies_of, tell


def test_a_fork_has_the_history_up_to_its_version_and_no_grants(chat, home):
    tell(chat, ("add eggs", ADD_EGGS), 'todos.append("later-on")')
    cli("grant", chat.path, "--network")
    assert cli("new", "copy", "--from", f"{chat.path}@2").status == 0
    copy = Chat(home / "runs" / "copy" / "program.py")
    assert (copy.text, copy.subjects()) == (WITH_EGGS, ["add eggs", "Start keeping program.py"])
    assert copies_of("later-on", copy.path.parent) == []
    assert "may use nothing" in cli("grant", "copy").out
    tell(copy, 'todos.append("only here")')
    assert "only here" not in chat.text
    assert "already exists" in cli("new", "copy", "--from", chat.path).err


def test_a_fork_of_the_latest_version_has_edits_by_hand(chat, tmp_path):
    chat.program.current()
    chat.path.write_text(WITH_EGGS)
    cli("new", tmp_path / "other" / "lists.py", "--from", chat.path)
    assert (tmp_path / "other" / "lists.py").read_text() == WITH_EGGS
    assert_sound(tmp_path / "other" / "lists.py")


def test_other_work_in_the_repository_is_left_behind(tmp_path, home):
    git(tmp_path, "init", "work")
    (tmp_path / "work" / "salaries.txt").write_text("confidential")
    chat = Chat(tmp_path / "work" / "tools" / "my lists.py", BASE)
    git(tmp_path / "work", "add", ".")
    git(tmp_path / "work", "commit", "-m", "Both")
    git(tmp_path / "work", "commit", "--allow-empty", "-m", "Unrelated")
    tell(chat, ("add eggs", ADD_EGGS))
    assert cli("new", "own", "--from", chat.path).status == 0
    own = Chat(home / "runs" / "own" / "program.py")
    assert (own.text, own.subjects()) == (WITH_EGGS, ["add eggs", "Both"])
    assert copies_of("confidential", own.path.parent) == []
    assert_sound(own.path)


def test_a_failed_fork_leaves_nothing(chat, home):
    chat.program.current()
    assert cli("new", "copy", "--from", f"{chat.path}@7").status == 2
    assert not (home / "runs" / "copy").exists()
