"""However git is set up: saved, or a clear error with the file and its history agreeing."""

import subprocess

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, Chat, git, selfmod
from history_checks import assert_agrees, hook


def repository(folder, *options):
    """The user's own, with the program and one other file committed."""
    folder.mkdir(exist_ok=True)
    git(folder, "init", "--initial-branch=main", *options)
    (folder / "program.py").write_text(BASE)
    (folder / "other.txt").write_text("first")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "Mine")
    return folder


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "repo")


def assert_saves(path):
    outcome = Chat(path).say(ADD_EGGS)
    assert outcome.status == "saved", outcome.error
    assert path.read_text() == WITH_EGGS
    assert_agrees(path)
    assert git(path.parent, "log", "-1", "--format=%H %s") == f"{outcome.commit} add eggs\n"


def assert_refuses(repo, cause):
    def state():
        return git(repo, "rev-parse", "HEAD"), git(repo, "status", "--porcelain")

    before = state()
    outcome = Chat(repo / "program.py").say(ADD_EGGS)
    assert outcome.status == "failed"
    assert "nothing was saved" in outcome.error and cause in outcome.error
    assert (repo / "program.py").read_text() == BASE
    assert state() == before


def test_no_identity(repo):
    git(repo, "config", "user.useConfigOnly", "true")
    assert_saves(repo / "program.py")
    assert git(repo, "log", "-1", "--format=%ae").endswith("@localhost\n")
    assert "@localhost" not in (repo / ".git" / "config").read_text()


@pytest.mark.parametrize("email", ["", "ada@example.com"])
def test_the_users_identity_is_used_as_far_as_it_goes(repo, email):
    git(repo, "config", "user.name", "Ada")
    git(repo, "config", *(("user.email", email) if email else ("user.useConfigOnly", "true")))
    assert_saves(repo / "program.py")
    assert git(repo, "log", "-1", "--format=%an %ae").startswith(f"Ada {email}")


def test_signing_that_fails(repo):
    git(repo, "config", "commit.gpgsign", "true")
    git(repo, "config", "gpg.program", "false")
    assert_refuses(repo, "sign")


@pytest.mark.parametrize("name", ["pre-commit", "commit-msg", "reference-transaction"])
def test_a_failing_hook(repo, name):
    script = hook(repo, name, "echo 'not today' >&2; exit 1")
    assert_refuses(repo, "not today")
    script.unlink()
    assert_saves(repo / "program.py")


def test_a_hook_that_fails_after_the_commit(repo):
    hook(repo, "post-commit", "exit 1")
    assert_saves(repo / "program.py")


def test_a_hook_that_refuses_the_first_commit(repo):
    script = hook(repo, "pre-commit", "printf 'caf\\351' >&2; exit 1")
    chat = Chat(repo / "new.py", BASE)
    assert "git refused" in chat.say(ADD_EGGS).error
    script.unlink()
    assert_saves(chat.path)
    assert chat.subjects() == ["add eggs", "Start keeping new.py", "Mine"]


def test_other_files_stay_staged_and_uncommitted(repo):
    (repo / "other.txt").write_text("staged")
    git(repo, "add", "other.txt")
    (repo / "other.txt").write_text("not staged")
    assert_saves(repo / "program.py")
    assert_saves(Chat(repo / "new.py", BASE).path)
    assert git(repo, "show", "HEAD:other.txt", ":other.txt") == "first" + "staged"


@pytest.mark.parametrize(
    "variables",
    [
        {"GIT_DIR": "{}/.git", "GIT_WORK_TREE": "{}", "GIT_INDEX_FILE": "{}/.git/index"},
        {"GIT_COMMON_DIR": "{}/.git", "GIT_OBJECT_DIRECTORY": "{}/.git/objects"},
        {"GIT_ALTERNATE_OBJECT_DIRECTORIES": "{}/.git/objects"},
        {"GIT_QUARANTINE_PATH": "{}/.git/objects", "GIT_NAMESPACE": "other"},
        {"GIT_LITERAL_PATHSPECS": "1"},
        {"GIT_GLOB_PATHSPECS": "1", "GIT_ICASE_PATHSPECS": "1"},
    ],
    ids=lambda variables: next(iter(variables)),
)
def test_variables_left_by_a_hook_or_an_alias(repo, chat, variables):
    def files():
        return {path: path.read_bytes() for path in repo.rglob("*") if path.is_file()}

    before = files()
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value.format(repo))
        assert chat.say(ADD_EGGS).status == "saved"
    assert_agrees(chat.path)
    git(chat.path.parent, "fsck")
    assert files() == before


def test_an_ignored_file(repo):
    (repo / ".gitignore").write_text("*.py\n")
    assert_saves(Chat(repo / "ignored.py", BASE).path)


@pytest.mark.parametrize("setting", ["true", "input"])
@pytest.mark.parametrize("place", ["repo/crlf.py", "own/crlf.py"])
def test_autocrlf(repo, tmp_path, setting, place):
    git(repo, "config", "--global", "core.autocrlf", setting)
    chat = Chat(tmp_path / place, BASE.replace("\n", "\r\n"))
    assert chat.say(ADD_EGGS).status == "saved"
    assert chat.path.read_bytes() == WITH_EGGS.replace("\n", "\r\n").encode()
    Chat(chat.path).program.current()
    assert chat.subjects()[:2] == ["add eggs", "Start keeping crlf.py"]
    assert_agrees(chat.path)


def test_sha256(tmp_path):
    repo = repository(tmp_path / "repo", "--object-format=sha256")
    assert_saves(repo / "program.py")
    assert "add eggs" in selfmod("log", repo / "program.py").stdout


def test_index_version_4(repo):
    git(repo, "update-index", "--index-version", "4")
    assert_saves(repo / "program.py")
    assert (repo / ".git" / "index").read_bytes()[:8] == b"DIRC\0\0\0\4"


def test_a_linked_worktree(repo, tmp_path):
    git(repo, "worktree", "add", "-b", "side", tmp_path / "side")
    assert_saves(tmp_path / "side" / "program.py")
    assert git(repo, "log", "--format=%s", "main") == "Mine\n"
    assert git(repo, "log", "--format=%s", "side") == "add eggs\nMine\n"


def test_someone_elses_index_lock_is_named_and_left(repo):
    lock = repo / ".git" / "index.lock"
    lock.touch()
    assert_refuses(repo, "index.lock")
    assert_refuses(repo, "index.lock")
    lock.unlink()
    assert_saves(repo / "program.py")


def test_a_merge_in_progress(repo):
    for branch in ("side", "main"):
        git(repo, "switch", "-C", branch, "main")
        (repo / "other.txt").write_text(branch)
        git(repo, "commit", "-am", branch)
    with pytest.raises(subprocess.CalledProcessError):
        git(repo, "merge", "side")
    assert_refuses(repo, "merge")
    git(repo, "commit", "-am", "Merged")
    assert_saves(repo / "program.py")


@pytest.mark.parametrize(
    "name", ["$HOME", "*", "my café", "-rf", ":(top)a", "[ab]", 'a"b\\c', "a\nb"]
)
def test_odd_names(tmp_path, name):
    path = Chat(tmp_path / name / f"{name}.py", BASE).path
    (path.parent / "a.py").write_text("another file")
    assert_saves(path)
    assert git(path.parent, "ls-files", "-z") == f"{name}.py\0"


def test_a_read_only_file_is_left_alone(chat, monkeypatch):
    chat.path.chmod(0o444)
    monkeypatch.setattr("os.access", lambda path, mode: path != chat.path)  # root may write to all
    assert "read-only" in chat.say(ADD_EGGS).error
    assert chat.text == BASE
