"""Guards on a disk that ignores case, as a Mac's does.

They use a stand-in, unless the temporary folder or CASE_FOLDING_FOLDER is on such a disk.
"""

import os
import tempfile
from pathlib import Path

import pytest
from case_folding import ignore_case_below
from harness import BASE
from in_process import cli
from watched_folder import WatchedFolder

from selfmod import paths
from selfmod.folder.agent.manifest import Manifest
from selfmod.text import folded


@pytest.fixture
def disk(tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory(
        prefix="Disk", dir=os.environ.get("CASE_FOLDING_FOLDER", tmp_path)
    ) as made:
        folder = Path(made)
        if not folder.with_name(folder.name.swapcase()).exists():
            assert "CASE_FOLDING_FOLDER" not in os.environ, "that disk does not ignore case"
            ignore_case_below(folder, monkeypatch)
        yield folder


@pytest.fixture
def watched(disk):
    return WatchedFolder(disk / "watched")


def test_a_name_is_respelled_only_if_the_disk_takes_it_for_another(tmp_path, monkeypatch):
    (tmp_path / "Cafe\u0301" / ".git").mkdir(parents=True)
    written = tmp_path / "CAF\xc9" / ".G\u200cIT" / "New"
    if not written.parent.parent.exists():
        assert paths.real_path(written) == written
    existing = {folded(str(path)) for path in tmp_path.rglob("*")}
    monkeypatch.setattr(os.path, "lexists", lambda path: folded(str(path)) in existing)
    assert paths.real_path(written) == tmp_path / "Cafe\u0301" / ".git" / "New"


def test_a_manifest_goes_by_case_only_where_its_disk_does(tmp_path):
    (tmp_path / "AGENT.md").write_text("---\nignore: [priv\xe9/]\ncalls: [sh run.sh]\n---\nSort.")
    assert not Manifest.read(tmp_path).handles("prive\u0301/a.txt")
    names = "PRIV\xc9/a.txt", "Run.sh"
    if not (tmp_path / "agent.MD").exists():
        assert all(map(Manifest.read(tmp_path).handles, names))
        (tmp_path / "agent.MD").symlink_to("AGENT.md")
    assert not any(map(Manifest.read(tmp_path).handles, names))


@pytest.mark.parametrize("name", ["TAG.py", "Rules.TXT", "Later.sh"])
def test_an_agent_cannot_change_its_own_parts(watched, name):
    for part in ("tag.py", "rules.txt"):
        watched.put(f"inbox/{part}", "# mine\n")
    front = "include: [rules.txt]\ncalls: [python tag.py, sh later.sh]"
    watched.agent("inbox", f'append("{name}", "# planted")', front)
    watched.put("inbox/a.txt")
    watched.once()
    assert "a part of this agent" in watched.said
    assert not any("planted" in (watched.path / file).read_text() for file in watched.files())


def test_a_script_is_pinned_however_a_call_spells_it(watched):
    script = watched.put("inbox/tag.py", "# mine\n")
    watched.agent("inbox", front=f"calls: [python {watched.path}/INBOX/Tag.py]")
    script.write_text("# another\n")
    watched.put("inbox/a.txt")
    assert watched.once() == 0 and "has changed since it was trusted" in watched.said


def test_an_ignored_folder_reaches_no_model(watched):
    watched.agent("inbox", front="ignore: [private/]")
    watched.put("inbox/Private/a.txt")
    assert watched.once() == 0


@pytest.mark.parametrize("place", ["Operations", "DATA/selfmod/pending"])
def test_an_agent_cannot_send_files_to_a_protected_place(watched, monkeypatch, place):
    monkeypatch.setattr(paths, "data_folder", lambda: watched.path / "out/data/selfmod")
    watched.put("out/Operations/README.md")
    watched.agent("inbox", f'move(FILE, "../out/{place}/")', "send_to: [../out]")
    file = watched.put("inbox/a.txt")
    watched.once()
    assert "No agent may put" in watched.said and file.exists()


def test_a_file_is_one_file_under_any_spelling(watched):
    reply = 'append("LOG.md", "two")\nappend("log.md", "three")\nmove(FILE, "../OUT/")'
    watched.put("Out/b.txt")
    watched.agent("inbox", reply, "send_to: [../out]\nignore: [log.md]")
    log = watched.put("inbox/Log.md", "one\n")
    watched.put("inbox/a.txt")
    watched.once()
    assert log.read_text() == "one\ntwo\nthree\n", watched.said
    assert "Out/a.txt" in watched.files()


def test_two_new_files_may_not_differ_in_case_alone(tmp_path):
    watched = WatchedFolder(tmp_path / "watched")
    watched.agent("inbox", 'move(FILE, "new.txt")\nwrite("NEW.txt", "mine")')
    watched.put("inbox/a.txt", "mine")
    watched.once()
    assert "Use one spelling" in watched.said and watched.files() == {"inbox/a.txt"}


def test_a_change_of_case_alone_is_refused_aloud(watched):
    watched.agent("inbox", "move(FILE, FILE.upper())")
    watched.put("inbox/a.txt")
    watched.once()
    assert "another name for a.txt" in watched.said


def test_trust_is_taken_back_under_any_spelling(watched):
    watched.agent("inbox")
    assert cli("folder", "trust", "--revoke", watched.path / "INBOX").status == 0
    watched.put("inbox/a.txt")
    assert watched.once() == 0


def test_grants_and_exports_go_by_the_real_place(disk, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(disk / "config"))
    for folder in ("config/git", "memory", "Notes"):
        (disk / folder).mkdir(parents=True)
    program = disk / "memory" / "program.py"
    program.write_text(BASE)
    assert "Grant a narrower folder" in cli("grant", program, "--folder", disk / "CONFIG").err
    assert cli("grant", program, "--folder", disk / "notes").status == 0
    revoked = cli("grant", disk / "MEMORY/Program.py", "--revoke", "--folder", disk / "NOTES")
    assert revoked.status == 0 and "otes" not in cli("grant", program).out
    exported = cli("export", program, "groceries", disk / "memory/.GIT/a.csv")
    assert "repository's own folder" in exported.err
