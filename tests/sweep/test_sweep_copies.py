"""A `cmd:` reviewer works in a throw-away copy, and what it leaves there becomes a patch."""

import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile

import pytest
from harness import SELFMOD, git
from sample_files import docx, paragraph, printed_pdf
from sweeps import KEEP, Box, close
from temporal_server import until

from selfmod.models.choose import choose_model
from selfmod.sweep.records import Record

CHANGES = r"""
printf 'one\n2\n' > app.py; printf 'a\r\nc\r\n' > dos.txt; printf 'end' > 'caf é.txt'
rm old.txt; mkdir new; printf '\0\1\2' > new/data.bin; chmod +x run.sh; ln -s app.py link
git add -A; git commit -qm Fix; echo later >> app.py
"""
FILES = {"app.py": "one\n", "dos.txt": "a\r\nb\r\n", "old.txt": "old\n", "run.sh": "true\n"}


@pytest.fixture
def temp(tmp_path, monkeypatch):
    (folder := tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


@pytest.fixture
def box(tmp_path, monkeypatch, temp):
    box = Box(tmp_path, monkeypatch)
    monkeypatch.setattr("selfmod.sweep.reviewer.choose_model", choose_model)
    monkeypatch.setenv("SEEN", str(tmp_path / "seen"))
    box.put("a")
    return box


def agent(script, reply=KEEP):
    """A --model that runs the script, with its output in the file $SEEN, and then replies."""
    whole = f'set -e; {{\n{script}\n}} >> "$SEEN" 2>&1; printf %s "$0"'
    return "--model", "cmd:" + shlex.join(["sh", "-c", whole, json.dumps(reply)])


def seen(box):
    return (box.root.parent / "seen").read_text()


def contents(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def apply_patch(box, folder="items"):
    head = Record.parse((box.root / folder / "a.md").read_text()).head
    subprocess.run(head.patch, shell=True, check=True, cwd="/")


@pytest.mark.parametrize("place", ["top", "subfolder", "no repository", "untracked folder"])
def test_every_kind_of_change_becomes_a_patch_and_the_checkout_stays(box, temp, place):
    box.commit(FILES) if place == "top" else box.write(FILES)
    if "folder" in place:
        git(box.root.parent, "init")
    if place == "subfolder":
        git(box.root.parent, "add", "code")
    before = contents(box.checkout)
    box.review(*agent(CHANGES))
    assert box.last.status == 0 and "It left a patch." in box.last.out, seen(box)
    assert contents(box.checkout) == before and os.listdir(temp) == []
    assert "### Patches (1)" in box.readme() and f"apply {box.root}/items/a.patch`" in box.readme()
    apply_patch(box)
    changed = {"app.py": b"one\n2\nlater\n", "dos.txt": b"a\r\nc\r\n", "caf é.txt": b"end"}
    changed |= {"new/data.bin": b"\0\1\2", "link": changed["app.py"]}
    assert contents(box.checkout).items() >= changed.items()
    assert os.access(box.checkout / "run.sh", os.X_OK) and not (box.checkout / "old.txt").exists()
    box.apply()
    assert "### Patches" not in box.readme()


def test_the_copy_has_the_files_as_they_are_and_their_history_but_no_secret(box, monkeypatch):
    box.commit({"app.py": "one\n", ".env": "SECRET 1", "keys": "SECRET 2"}, "Begin")
    box.commit({"app.py": "two\n", "keys": None, ".gitignore": "ignored\n"}, "Mend the export")
    (box.checkout / "back").symlink_to(box.checkout / "app.py")
    box.commit({})
    git(box.checkout, "remote", "add", "origin", str(box.root))
    box.write({"app.py": "unsaved\n", "ignored": "SECRET 3", "untracked": "SECRET 4"})
    monkeypatch.setenv("GIT_DIR", str(box.checkout / ".git"))
    script = "ls -A; cat app.py; git log -p; git remote; git status -s; git blame app.py"
    box.review(
        *agent(
            f"{script}; git --no-replace-objects cat-file --batch-all-objects --batch | tr -cd '[:print:]'; cat"
        )
    )
    said = seen(box)
    assert said.startswith(".git\n.gitignore\napp.py\nunsaved\n") and "throw-away copy" in said
    assert "Mend the export" in said and "+two" in said and box.last.status == 0
    assert "SECRET" not in said and "origin" not in said and "a.patch" not in box.readme()


def test_tracked_hidden_files_can_be_patched_and_quoted_but_credentials_stay_out(box):
    settings = [".circleci/config.yml", ".env.example", ".flake8", "web/.eslintrc.json"]
    secrets = [".env.local", "web/.npmrc", ".ssh/id_rsa", ".aws/config", ".vault_pass"]
    box.commit({".gitattributes": "*.txt text eol=crlf\n", "dos.txt": "a\r\n"})
    box.commit(dict.fromkeys(settings, "old\n") | dict.fromkeys(secrets, "SECRET"))
    script = r"git ls-files; git log -p; echo mended >> .flake8; printf 'b\r\n' >> dos.txt"
    box.review(*agent(script))
    listed = sorted([*settings, ".gitattributes", "dos.txt"])
    assert seen(box).partition("commit")[0].split() == listed and "SECRET" not in seen(box)
    apply_patch(box)
    assert (box.checkout / "dos.txt").read_bytes() == b"a\r\nb\r\n"
    box.review(*agent("true", close("SECRET", ".env.local")))
    assert "There is no item or file '.env.local'" in box.last.out
    box.commit({})
    box.review(*agent("true", close("mended", ".flake8")))
    assert box.apply() == ["a"]


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda box: None, "waits for a person, and is not in the files"),
        (apply_patch, "has been applied"),
        (lambda box: box.write({"app.py": "other\n"}), "no longer fits"),
        (lambda box: (box.root / "items/a.patch").unlink(), "was deleted by a person"),
    ],
)
def test_the_next_review_is_told_what_became_of_a_patch(box, change, told):
    box.commit(FILES)
    box.review(*agent("cat; echo two >> app.py"))
    assert "review's patch" not in seen(box)
    change(box)
    box.review(*agent("cat"))
    assert f"An earlier review's patch {told}" in seen(box)


@pytest.mark.parametrize("now", ["selfmod: local-only\nZelda", None, "token ghp_0123456789"])
def test_a_private_file_is_in_neither_the_copy_nor_its_history(box, monkeypatch, now):
    monkeypatch.setenv("GITHUB_TOKEN", "ghp_0123456789")
    box.commit({"app.py": "one\n", "private.md": "Zelda"}, "Add Zelda")
    box.commit({"private.md": now or "selfmod: local-only\nZelda"})
    box.commit({"private.md": now})
    box.review(*agent("ls; git log -p --all"))
    assert seen(box).startswith("app.py\ncommit") and "Zelda" not in seen(box)


def test_so_is_a_document_that_is_marked_inside(box):
    box.commit({"open.pdf": printed_pdf([(9, 9, "Hello")]), "a.docx": docx(paragraph("Hello"))})
    box.review(*agent("ls"))
    box.commit({"a.docx": docx(paragraph("selfmod: ") + paragraph("local-only"))})
    box.review(*agent("ls; git log --format=%s"))
    assert seen(box) == "a.docx\nopen.pdf\nopen.pdf\nThe files under review\n"


def test_a_shallow_clone_gives_the_history_that_it_has(box):
    for number in range(3):
        box.commit({"app.py": f"{number}\n"}, f"Step {number}")
    origin = box.checkout.rename(box.root.parent / "origin")
    git(origin, "clone", "--depth=2", f"file://{origin}", str(box.checkout))
    box.review(*agent("git log --format=%s"))
    assert seen(box) == "The files under review\nStep 2\nStep 1\n"


def test_no_review_sees_another_ones_change_and_an_own_edit_is_no_proof(box):
    box.commit(FILES)
    box.put("b")
    box.review(*agent("cat app.py; echo fixed now >> app.py", close()), "--workers", "2")
    assert seen(box) == "one\n" * 4
    assert box.apply() == [] and "left a patch" in box.reasons["a"]
    assert "Ready to close" not in box.readme()
    (box.root / "items/b.patch").unlink()
    assert box.apply() == ["b"]
    box.review(*agent("echo mended >> app.py", close("mended", "app.py")))
    assert "is not in app.py" in box.last.out


def test_litter_is_no_change_and_nothing_that_was_planted_runs(box, tmp_path):
    box.commit(FILES | {".gitignore": "build/\n", ".env": "x"})
    (box.checkout / ".git/info").mkdir(exist_ok=True)
    (box.checkout / ".git/info/exclude").write_text("*.log\n")
    script = f"""
    mkdir build __pycache__ sub; touch build/a __pycache__/a a.log .env dos.txt; chmod 500 build
    git init -q sub; echo '* filter=x diff=x' > .gitattributes; echo two >> app.py
    for key in core.fsmonitor filter.x.clean diff.x.textconv diff.external; do
        git config $key 'touch {tmp_path}/ran'; git -C sub config $key 'touch {tmp_path}/ran'
    done"""
    box.review(*agent(script))
    listed = git(box.checkout, "apply", "--numstat", str(box.root / "items/a.patch"))
    assert listed.split()[2::3] == [".gitattributes", "app.py"] and not (tmp_path / "ran").exists()
    assert "as repositories: .env, sub/" in box.record("a").read_text()


def test_a_patch_outlasts_later_reviews_and_moves_with_its_record(box):
    box.commit(FILES)
    box.review(*agent("echo two >> app.py"))
    box.review(*agent("rm -rf .git", close()))
    assert "The last patch is kept." in box.record("a").read_text() and box.apply() == ["a"]
    apply_patch(box, "closed")
    assert (box.checkout / "app.py").read_text() == "one\ntwo\n"
    box.do("undo", "a")
    assert f"{box.root}/items/a.patch" in box.record("a").read_text()
    assert sorted(os.listdir(box.root / "items")) == ["a.md", "a.patch"]


def test_a_patch_has_a_limit_and_no_token(box, monkeypatch):
    box.write(FILES)
    box.review(*agent("head -c 1100000 /dev/urandom > big"))
    assert "a patch may have 1 MB" in box.record("a").read_text()
    monkeypatch.setenv("GITHUB_TOKEN", "ghp_0123456789")
    box.review(*agent(r"echo ghp_0123456789 > text; printf '\0ghp_0123456789' > binary"))
    apply_patch(box)
    made = contents(box.checkout)
    assert (made["text"], made["binary"]) == (b"$GITHUB_TOKEN\n", b"\0$GITHUB_TOKEN")


def test_with_no_checkout_the_folder_is_empty(box):
    box.do("init", "--source", f"folder:{box.inbox}")
    box.review(*agent("ls -A; touch litter; cat"))
    assert seen(box).startswith("[system]") and "can change nothing" in seen(box)


@pytest.mark.parametrize("is_in_checkout", [False, True])
@pytest.mark.parametrize(
    "command", ["./review.py", "PYTHON review.py", "PYTHON -m review", "PYTHON review.py --x=./x"]
)
def test_relative_paths_keep_their_meaning(box, monkeypatch, command, is_in_checkout):
    box.commit(FILES)
    monkeypatch.chdir(here := box.checkout if is_in_checkout else box.root.parent)
    (here / "x").touch()
    (here / "review.py").write_text(
        f"#!{sys.executable}\nimport os, sys\nassert os.environ['PWD'] == os.getcwd()\n"
        f"assert all(os.path.exists(word[4:]) for word in sys.argv[1:])\nprint({json.dumps(KEEP)!r})"
    )
    (here / "review.py").chmod(0o700)
    box.review("--model", "cmd:" + command.replace("PYTHON", sys.executable))
    assert box.last.status == 0, box.last.out


def test_an_argument_that_names_a_file_of_the_checkout_means_the_copys(box, monkeypatch):
    box.commit(FILES)
    monkeypatch.chdir(box.checkout)
    option, command = agent('echo two >> "$1"; touch "$2/new"')
    box.review(option, f"{command} app.py ./")
    assert git(box.checkout, "status", "--short") == ""
    assert "+two" in (box.root / "items/a.patch").read_text()


@pytest.mark.parametrize("script", ["exit 3", 'rm -rf "$PWD"'])
def test_copies_are_removed_after_an_error(box, temp, script):
    box.commit(FILES)
    box.review(*agent(script))
    assert os.listdir(temp) == [] and not (box.root / "items/a.patch").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_copies_are_removed_after_ctrl_c_and_on_the_run_after_a_kill(box, temp, number):
    box.commit(FILES)
    model = agent("echo started; while test -e app.py; do sleep 0.1; done")
    with subprocess.Popen([*SELFMOD, "sweep", "review", box.root, *model]) as process:
        until((box.root.parent / "seen").exists)
        process.send_signal(number)
    assert bool(os.listdir(temp)) == (number == signal.SIGKILL)
    box.review(*agent("true"))
    assert os.listdir(temp) == []
