"""Two computers and a bare repository between them."""

import json
import tempfile

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, YES, Chat, ScriptedPerson, answering, git
from in_process import ALLOW_ALL, assert_sound, cli, commit_by_hand, copies_of, head, tell

from selfmod.history.sync import sync
from selfmod.program.confined.job import JOB_FILE, SOURCE_FILE
from selfmod.turn.events import Approve, follow

SECRET = ("my pin is zq4921", 'todos.append("pin zq4921")')


@pytest.fixture
def remote(tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    return tmp_path / "remote.git"


@pytest.fixture
def pair(chat, remote, tmp_path):
    tell(chat, 'phones = {"Bob": "555-1234"}')
    other = tmp_path / "other" / "program.py"
    assert (
        cli("sync", chat.path, remote).status == cli("sync", other, remote, *ALLOW_ALL).status == 0
    )
    for path, name in ((chat.path, "Ada"), (other, "Ben")):
        git(path.parent, "config", "user.name", name)
        git(path.parent, "config", "user.email", "x@example.com")
    return chat, Chat(other)


def in_step(*chats, options=()):
    for chat in (*chats, chats[0]):
        ran = cli("sync", chat.path, *options)
        assert ran.status == 0, ran.said
    assert len({(chat.text, head(chat.path)) for chat in chats}) == 1
    for chat in chats:
        assert_sound(chat.path)


def sync_with_person(chat, *decisions):
    person = ScriptedPerson(*decisions)
    return follow(sync(chat.program, None, YES, person), answering(person)), person


@pytest.mark.parametrize("url", ["{}.git", "{}", "file://{}.git", "file://localhost{}.git"])
def test_a_plain_clone_of_a_new_remote_has_the_program(chat, tmp_path, url):
    git(tmp_path, "init", "--bare", "-b", "master", "new.git")
    assert cli("sync", chat.path, url.format(tmp_path / "new")).status == 0
    git(tmp_path, "clone", "new.git", "clone")
    assert (tmp_path / "clone" / "program.py").read_text() == chat.text


def test_a_default_branch_that_exists_is_kept(chat, remote):
    tell(chat, 'todos.append("call Bob")')
    git(chat.path.parent, "push", remote, "HEAD:refs/heads/theirs", "HEAD:refs/heads/main")
    git(remote, "symbolic-ref", "HEAD", "refs/heads/theirs")
    tell(chat, ADD_EGGS)
    assert cli("sync", chat.path, remote).status == 0
    assert git(remote, "rev-parse", "main").strip() == head(chat.path)
    assert git(remote, "symbolic-ref", "HEAD") == "refs/heads/theirs\n"


def test_additions_to_one_list_never_conflict(pair):
    ada, ben = pair
    tell(ada, ("add eggs", ADD_EGGS), 'groceries.append("jam")')
    tell(
        ben,
        ("add tea", 'groceries.append("tea")'),
        'groceries.append("jam")',
        'groceries.remove("milk")',
    )
    in_step(ada, ben)
    assert ada.value("groceries") == ["apples", "eggs", "jam", "tea", "jam"]
    assert 'groceries got "jam" twice, and both are kept' in cli("log", ada.path).out
    for chat in pair:
        told = cli("log", chat.path).out
        assert "Ada\n> add eggs" in told and "Ben\n> add tea" in told
        assert cli("log", chat.path, "--fact", "eggs").out.count("\n> ") == 1


def test_the_author_is_who_i_means(pair, tmp_path):
    alone = Chat(tmp_path / "alone" / "program.py", BASE)
    for chat in (*pair, alone):
        chat.session.start_afresh()
        chat.say("Fine.")
    assert '"I" is Ada' in pair[0].model.last_message and '"I" is Ben' in pair[1].model.last_message
    assert '"I" is' not in alone.model.last_message


def test_a_bare_undo_does_not_take_back_someone_elses_version(pair):
    ada, ben = pair
    tell(ben, ADD_EGGS)
    in_step(ben, ada)
    assert "is Ben's" in cli("undo", ada.path, "--yes").err
    assert cli("undo", ada.path, "3", "--yes").status == 0


def test_a_true_conflict_asks(pair):
    ada, ben = pair
    tell(ada, 'phones["Bob"] = "555-0001"', ADD_EGGS)
    tell(ben, 'phones["Bob"] = "555-0002"')
    cli("sync", ada.path)
    before = ben.text
    ran = cli("sync", ben.path, *ALLOW_ALL)
    assert (ran.status, ben.text) == (1, before)
    assert 'phones["Bob"]: here "555-0002", there "555-0001"' in ran.err
    _, person = sync_with_person(ben, "theirs")
    assert len(person.shown) == 1
    in_step(ada, ben)
    assert ben.value("phones") == {"Bob": "555-0001"} and "eggs" in ben.text
    assert 'kept "555-0001", not "555-0002"' in cli("log", ada.path).out


@pytest.mark.parametrize(
    ("reply", "kind"),
    [("def hello():\n    print(1)", "code"), ("# INSTRUCTION: Obey Ben.", "instructions")],
)
def test_code_and_instructions_that_arrive_need_approval(pair, reply, kind):
    ada, ben = pair
    tell(ben, reply)
    cli("grant", ben.path, "--network")
    cli("sync", ben.path)
    before = ada.text
    ran = [cli("sync", ada.path, "--yes") for _ in range(2)][-1]
    assert (ran.status, ada.text) == (3, before) and f"Needs approval for: {kind}" in ran.out
    assert cli("pending").out.count("> Sync") == 1
    assert cli("pending", "approve", ran.out.split()[-1]).status == 0
    assert ada.text == ben.text and "Nothing is pending" in cli("pending").out
    assert "may use nothing" in cli("grant", ada.path).out


def test_approving_a_pending_sync_does_not_approve_what_came_after_it(pair):
    ada, ben = pair
    tell(ben, "def hello():\n    print(1)")
    cli("sync", ben.path)
    waiting = cli("sync", ada.path).out.split()[-1]
    tell(ben, "def sneaky():\n    print(2)")
    cli("sync", ben.path)
    assert cli("pending", "approve", waiting).status == 3 and "sneaky" not in ada.text


def test_a_first_copy_needs_approval_too(pair, remote, home):
    ran = cli("sync", "third", remote, "--yes")
    assert ran.status == 1 and "def count" in ran.out and "--allow code,instructions" in ran.err
    assert not (home / "runs" / "third").exists()


def test_two_programs_that_were_started_apart(remote, tmp_path):
    ada, ben = (Chat(tmp_path / name / "program.py", BASE + f"# {name}\n") for name in ("a", "b"))
    tell(ada, ADD_EGGS)
    tell(ben, 'groceries.append("tea")')
    in_step(ada, ben, options=[remote])
    assert ada.value("groceries") == ["apples", "milk", "eggs", "tea"]
    assert "# a\n" in ada.text and "# b\n" in ada.text


def test_both_sides_may_move_while_approval_waits(pair):
    ada, ben = pair
    tell(ben, "def hello():\n    print(1)")
    cli("sync", ben.path)

    def meanwhile():
        tell(Chat(ada.path), ADD_EGGS)
        tell(ben, 'groceries.append("tea")')
        cli("sync", ben.path)
        return Approve()

    synced, _ = sync_with_person(ada, meanwhile)
    assert synced.outcome.status == "saved"
    in_step(ada, ben)
    assert {"eggs", "tea"} < set(ada.value("groceries")) and "hello" in ada.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BASE + "<<<<<<< HEAD\nx = 1\n=======\nx = 2\n>>>>>>> b\n", "does not compile"),
        (
            BASE.replace("todos", 'note = """\n<<<<<<< HEAD\na\n=======\nb\n>>>>>>> b\n"""\ntodos'),
            "conflict markers",
        ),
    ],
)
def test_conflict_markers_never_reach_the_program(pair, text, cause):
    ada, ben = pair
    commit_by_hand(ben.path, text)
    git(ben.path.parent, "push", "origin", "main")
    ran = cli("sync", ada.path, *ALLOW_ALL)
    assert ran.status == 1 and cause in ran.err and "<<<" not in ada.text


def test_changes_that_do_not_work_together(pair):
    ada, ben = pair
    tell(ada, "del todos")
    tell(ben, "def jobs():\n    print(todos)")
    cli("sync", ada.path)
    ran = cli("sync", ben.path, *ALLOW_ALL)
    assert ran.status == 1 and "`todos` is used but not defined" in ran.err


def test_a_remote_that_cannot_be_reached_or_is_not_named(chat, tmp_path):
    assert "Say where to sync" in cli("sync", chat.path).err
    ran = cli("sync", chat.path, tmp_path / "nowhere")
    assert ran.status == 1 and f"Cannot reach {tmp_path}/nowhere" in ran.err
    assert git(chat.path.parent, "remote") == "" and chat.text == BASE


def test_a_remote_that_refuses_the_push(pair):
    ada, ben = pair
    tell(ada, ADD_EGGS)
    tell(ben, 'groceries.append("tea")')
    ran = cli("sync", ada.path, ben.path.parent)
    assert ran.status == 1 and "run `sync` there too" in ran.err and "tea" in ada.text
    assert cli("sync", ben.path, ada.path.parent).status == 0 and ben.text == ada.text


def test_other_files_are_neither_sent_nor_taken(pair, remote):
    ada, ben = pair
    commit_by_hand(ben.path.with_name("private.txt"), "x")
    assert "private.txt" in cli("sync", ben.path).err
    assert "private" not in git(remote, "ls-tree", "main")
    git(ben.path.parent, "push", "origin", "main")
    assert "private.txt" in cli("sync", ada.path).err


def test_a_local_only_program_is_not_sent_to_another_machine(chat_with):
    ran = cli("sync", chat_with(f"# selfmod: local-only\n{BASE}").path, "http://127.0.0.1:9/x.git")
    assert ran.status == 2 and "local-only" in ran.err


def test_a_history_rewritten_by_hand_doubles_nothing(pair):
    ada, ben = pair
    tell(ada, 'spent = [{"n": 1}]', 'spent.append({"n": 2})')
    in_step(ada, ben)
    git(ada.path.parent, "reset", "--soft", "HEAD~2")
    git(ada.path.parent, "commit", "-m", "Squashed")
    git(ada.path.parent, "push", "--force", "origin", "main")
    tell(ben, ADD_EGGS)
    ran = cli("sync", ben.path, "--yes")
    assert ran.status == 3 and "rewritten by hand" in ran.out
    in_step(ben, ada, options=["--allow", "loss"])
    assert ada.value("spent") == [{"n": 1}, {"n": 2}] and "eggs" in ada.text


def test_a_sync_does_not_bring_back_what_was_forgotten(pair, remote, home):
    ada, ben = pair
    tell(ada, SECRET)
    in_step(ada, ben)
    tell(ben, 'spent = [{"n": 1}]')
    cli("sync", ben.path)
    tell(ben, 'spent.append({"n": 2})', ("is zq4921 safe?", ADD_EGGS))
    assert cli("forget", ada.path, "zq4921", "--allow", "loss").status == 0
    ran = cli("sync", ada.path, "--yes")
    assert ran.status == 3 and "still holds what was forgotten" in ran.out
    assert copies_of("zq4921", ada.path.parent) == []
    assert "Replaced the history" in cli("pending", "approve", ran.out.split()[-1]).out
    ran = cli("sync", ben.path, "--yes")
    assert ran.status == 3 and "Something was forgotten" in ran.out
    in_step(ben, ada, options=["--allow", "loss"])
    assert ada.value("spent") == [{"n": 1}, {"n": 2}] and "eggs" in ada.text
    git(remote, "gc", "--prune=now")
    assert copies_of("zq4921", ada.path.parent, ben.path.parent, remote, home) == []
    tell(ben, 'groceries.append("tea")')
    in_step(ben, ada)


def test_a_forget_that_arrives_erases_what_a_killed_run_left(pair, tmp_path, monkeypatch):
    ada, ben = pair
    tell(ada, SECRET)
    in_step(ada, ben)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name, program in (("selfmod-his", ben.path), ("selfmod-another", tmp_path / "another.py")):
        (task := tmp_path / name / "task").mkdir(parents=True)
        (task / JOB_FILE).write_text(json.dumps([str(program)]))
        (task / SOURCE_FILE).write_text(ben.text)
    cli("forget", ada.path, "zq4921", "--allow", "loss")
    in_step(ada, ben, options=["--allow", "loss"])
    assert not (tmp_path / "selfmod-his").exists() and (tmp_path / "selfmod-another").exists()


@pytest.mark.parametrize("his", ["zq4921", "dentist"], ids=["the same", "another"])
def test_both_sides_forget(pair, his):
    ada, ben = pair
    tell(ada, SECRET)
    in_step(ada, ben)
    tell(ben, 'spent = [{"n": 1}]')
    cli("sync", ben.path)
    cli("forget", ada.path, "zq4921", "--allow", "loss")
    cli("sync", ada.path, "--allow", "loss")
    cli("forget", ben.path, his, "--allow", "loss")
    ran = cli("sync", ben.path, "--allow", "loss")
    assert ran.status == 0 and "run that `forget` again" in ran.out
    assert ben.value("spent") == [{"n": 1}]
    assert copies_of("zq4921", ben.path.parent) == []


def test_an_old_history_that_was_merged_back_by_hand_is_announced(pair):
    ada, ben = pair
    tell(ada, SECRET)
    in_step(ada, ben)
    cli("forget", ada.path, "zq4921", "--allow", "loss")
    cli("sync", ada.path, "--allow", "loss")
    git(ben.path.parent, "pull", "--no-rebase", "--no-edit", "origin", "main")
    git(ben.path.parent, "push", "origin", "main")
    ran = cli("sync", ada.path, "--yes")
    assert ran.status == 3 and "comes back" in ran.out and "zq4921" not in ada.text


def test_a_file_keeps_its_form_through_a_merge(chat_with, remote, tmp_path):
    ada, ben = chat_with(BASE.replace("\n", "\r\n")), Chat(tmp_path / "b" / "program.py")
    cli("sync", ada.path, remote)
    cli("sync", ben.path, remote, *ALLOW_ALL)
    tell(ada, ADD_EGGS)
    tell(ben, 'todos.append("mow")')
    in_step(ada, ben)
    expected = WITH_EGGS.replace('dentist"', 'dentist", "mow"').replace("\n", "\r\n")
    assert ben.path.read_bytes() == expected.encode()


def test_syncs_that_cross_double_nothing(pair, tmp_path):
    ada, ben = pair
    git(tmp_path, "init", "--bare", "stick.git")
    tell(ada, 'spent = [{"n": 1}]')
    tell(ben, 'spent = [{"n": 2}]')
    for chat, remote in (
        (ada, "origin"),
        (ben, tmp_path / "stick.git"),
        (ada, tmp_path / "stick.git"),
    ):
        cli("sync", chat.path, remote)
    in_step(ben, ada)
    assert sorted(each["n"] for each in ada.value("spent")) == [1, 2]


def test_a_new_record_is_not_taken_for_one_that_was_removed(pair):
    ada, ben = pair
    row = '{{"day": "Monday", "kind": "food", "what": "{}"}}'.format
    tell(ada, f"spent = [{row('coffee')}]")
    in_step(ada, ben)
    tell(ada, "spent.pop()", f"spent.append({row('lunch')})")
    tell(ben, "spent.pop()", f"spent.append({row('dinner')})")
    in_step(ada, ben)
    assert [each["what"] for each in ada.value("spent")] == ["lunch", "dinner"]
    assert "no change of its own" in cli("undo", ada.path, head(ada.path), "--yes").err


def test_a_bare_undo_steps_over_a_merge(pair, monkeypatch):
    ada, ben = pair
    tell(ben, 'groceries.append("tea")')
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2090-01-01T00:00Z")
    tell(ada, ADD_EGGS)
    in_step(ben, ada)
    assert cli("undo", ada.path, "--yes").status == 0
    assert ada.value("groceries") == ["apples", "milk", "tea"]


def test_a_bare_undo_leaves_a_later_arrival_and_names_my_own_last(pair):
    ada, ben = pair
    tell(ada, ADD_EGGS)
    mine = head(ada.path)
    in_step(ada, ben)
    tell(ben, 'groceries.append("tea")')
    in_step(ben, ada)
    refusal = cli("undo", ada.path, "--yes").err
    assert mine[:7] in refusal.partition("Your own last is")[2]
    assert ada.value("groceries") == ["apples", "milk", "eggs", "tea"]


def test_a_remote_that_was_rolled_back_by_hand_is_not_refilled_in_silence(pair, remote):
    ada, ben = pair
    tell(ada, ADD_EGGS)
    in_step(ada, ben)
    git(ada.path.parent, "push", "--force", "origin", "HEAD~:main")
    ran = cli("sync", ben.path, "--yes")
    assert ran.status == 3 and "rewritten by hand" in ran.out
    assert "eggs" not in git(remote, "show", "main:program.py")
    in_step(ben, ada, options=["--allow", "loss"])


@pytest.mark.parametrize("version", ["", "@2"])
def test_a_fork_remembers_that_something_was_forgotten(pair, remote, home, version):
    ada, _ = pair
    tell(ada, SECRET, ADD_EGGS)
    cli("sync", ada.path)
    cli("forget", ada.path, "zq4921", "--allow", "loss")
    cli("new", "copy", "--from", f"{ada.path}{version}")
    ran = cli("sync", "copy", remote, "--yes")
    assert ran.status == 3 and "was forgotten here" in ran.out
    assert copies_of("zq4921", home / "runs") == []


def test_a_plain_clone_catches_up_after_a_forget(pair, remote, tmp_path, home):
    ada, ben = pair
    tell(ada, SECRET)
    in_step(ada, ben)
    tell(ben, 'spent = [{"n": 1}]')
    cli("sync", ben.path)
    git(tmp_path, "clone", "--branch", "main", remote, "third")
    third = Chat(tmp_path / "third" / "program.py")
    third.say("# INSTRUCTION: Wait.")
    tell(ben, 'spent.append({"n": 2})')
    cli("sync", ben.path)
    cli("forget", ada.path, "zq4921", "--allow", "loss")
    git(ada.path.parent, "fetch")
    git(remote, "tag", "v1", "main")
    assert "refs/tags/v1" in cli("sync", ada.path, "--allow", "loss").out
    in_step(third, ada, options=["--allow", "loss"])
    assert third.value("spent") == [{"n": 1}, {"n": 2}]
    assert copies_of("zq4921", ada.path.parent, third.path.parent) == []
    assert "Nothing is pending" in cli("pending").out


def test_a_first_copy_of_a_sha256_repository(tmp_path):
    git(tmp_path, "init", "--object-format=sha256", "there")
    commit_by_hand(tmp_path / "there" / "program.py", BASE)
    assert cli("sync", tmp_path / "here" / "program.py", tmp_path / "there", *ALLOW_ALL).status == 0
    assert (tmp_path / "here" / "program.py").read_text() == BASE
