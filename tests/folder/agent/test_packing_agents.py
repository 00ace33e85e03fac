"""A zip of agents works when it arrives, and holds nothing of its sender's."""

import shutil
import zipfile

import pytest
from harness import load
from in_process import cli
from sample_files import docx, paragraph
from watched_folder import WatchedFolder

from selfmod.program.locate import path_of

ON_FILE = """def on_file(name):
    print('move(FILE, "done/")')
"""


@pytest.fixture
def watched(tmp_path):
    return WatchedFolder(tmp_path / "watched")


def packed(watched, archive):
    ran = cli("folder", "pack", watched.path / "inbox", archive)
    assert ran.status == 0, ran.said
    with zipfile.ZipFile(archive) as files:
        return {name: files.read(name).decode() for name in files.namelist()}, ran.said


def test_a_pack_leaves_out_what_the_program_gathered_from_files(watched, tmp_path):
    program = """seen = ["sample.csv", "deleted.csv"]
texts = {"by name": {}}
total = 0
shops = ["Corner Cafe"]

def on_file(name, text):
    global total
    seen.append(name)
    texts["by name"][name] = text
    total += 1
    print("pass")
"""
    watched.agent("inbox", program=program)
    watched.put("inbox/zelda.csv", "insulin")
    watched.once()
    path = watched.path / "inbox/program.py"
    path.write_text(path.read_text().replace("Corner", "Other").replace('"deleted.csv", ', ""))
    before = path.read_text()
    files, said = packed(watched, tmp_path / "a.zip")
    data = load(files["inbox/program.py"])
    assert (data["seen"], data["texts"], data["total"]) == (["sample.csv"], {"by name": {}}, 0)
    assert data["shops"] == ["Other Cafe"] and "seen, texts, total" in said
    assert "zelda" in before and path.read_text() == before


def test_a_pack_leaves_out_what_an_agent_asked_its_program_to_store(watched, tmp_path):
    watched.agent("inbox", 'ask("program.py", "Zelda")', "ask: [program.py]", "entries = []\n")
    watched.put("inbox/a.txt")
    watched.once()
    assert watched.entries("inbox") == ["Zelda"]
    assert load(packed(watched, tmp_path / "a.zip")[0]["inbox/program.py"])["entries"] == []


def test_a_pack_leaves_out_what_a_call_names_but_does_not_run(watched, tmp_path):
    for name in "send.py", "netrc", "key.pem", ".env", "tags.conf":
        watched.put(f"inbox/{name}")
    watched.put("inbox/filter", "#!/bin/sh\n")
    (watched.path / "inbox/linked.py").symlink_to(watched.put("outside.py"))
    call = "python3 send.py netrc key.pem .env tags.conf filter linked.py"
    watched.agent("inbox", front=f"include: [tags.conf]\ncalls:\n  send: {call}")
    files, said = packed(watched, tmp_path / "a.zip")
    assert [name[6:] for name in files] == ["filter", "send.py", "tags.conf", "AGENT.md"]
    assert all(f"inbox/{name}" in said for name in ("netrc", "key.pem", ".env", "linked.py"))


@pytest.mark.parametrize("name", ["AGENT.md", "people.md", "program.py"])
def test_what_is_local_only_is_not_packed(watched, tmp_path, name):
    watched.put("inbox/people.md")
    watched.agent("inbox", front="include: [people.md]", program=ON_FILE)
    with (watched.path / "inbox" / name).open("a") as file:
        file.write("# selfmod: local-only\n")
    ran = cli("folder", "pack", watched.path / "inbox", tmp_path / "a.zip")
    assert f"{name} is marked local-only" in ran.err and not (tmp_path / "a.zip").exists()


def test_a_document_that_is_local_only_is_not_packed(watched, tmp_path):
    watched.put("inbox/people.docx")
    (watched.path / "inbox/people.docx").write_bytes(docx(paragraph("selfmod: local-only")))
    watched.agent("inbox", front="include: [people.docx]")
    ran = cli("folder", "pack", watched.path / "inbox", tmp_path / "a.zip")
    assert "people.docx is marked local-only" in ran.err and not (tmp_path / "a.zip").exists()


def test_a_packed_agent_holds_nothing_private_and_needs_trust(watched, tmp_path):
    watched.put("inbox/people.md")
    watched.agent("inbox", front="include: [people.md]\ncalls: [echo]", program=ON_FILE)
    watched.put("inbox/a.csv")
    watched.once()
    archive = tmp_path / "inbox.zip"
    assert cli("folder", "pack", watched.path / "inbox", archive).status == 0
    assert "already exists" in cli("folder", "pack", watched.path / "inbox", archive).err
    with zipfile.ZipFile(archive) as packed:
        assert packed.namelist() == ["inbox/program.py", "inbox/people.md", "inbox/AGENT.md"]
        packed.extractall(watched.path / "new")
    watched.put("new/inbox/b.csv")
    watched.once()
    assert "not trusted yet" in watched.said and "new/inbox/b.csv" in watched.files()
    shown = watched.trust("new")
    assert "with all your rights: echo" in shown and "def on_file" in shown
    assert watched.once() == 0 and "new/inbox/done/b.csv" in watched.files()


def sent(watched, tmp_path):
    """A folder that has the zip of `watched`, with the zip's whole text and what `pack` said."""
    ran = cli("folder", "pack", watched.path, tmp_path / "a.zip")
    assert ran.status == 0, ran.said
    with zipfile.ZipFile(tmp_path / "a.zip") as files:
        files.extractall(tmp_path / "far/away")
        text = "".join(files.read(name).decode() for name in files.namelist())
    arrived = WatchedFolder(tmp_path / "far/away/watched")
    shutil.rmtree(watched.path)
    return arrived, text, ran.said


def books_at(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text('entries = ["Zelda"]\n')
    return path


@pytest.mark.parametrize(
    ("written", "place", "new_name"),
    [
        ("books", None, "books"),
        ("../books", "watched/books/program.py", "../books"),
        ("../../books", "books/program.py", "books"),
        ("{tmp}/my/books.py", "my/books.py", "books"),
        ("{tmp}/watched/books.py", "watched/books.py", "../books.py"),
    ],
)
def test_the_program_that_is_asked_arrives_empty_and_works(
    watched, tmp_path, written, place, new_name
):
    written = written.format(tmp=tmp_path)
    books = books_at(tmp_path / place if place else path_of("books"))
    (watched.path / "filed").mkdir(parents=True)
    reply = f'ask({written!r}, "tea"); move(FILE, "../filed/")'
    program = f"def on_file(name):\n    print({reply!r})\n"
    watched.agent("inbox", front=f"ask: [{written}]\nsend_to: [../filed]", program=program)
    arrived, text, said = sent(watched, tmp_path)
    books.unlink(missing_ok=True)
    assert "Zelda" not in text and str(tmp_path) not in text and f"program `{new_name}`" in said
    assert "missing" not in arrived.trust("")
    arrived.put("inbox/a.txt")
    arrived.once()
    made = path_of(new_name if new_name == "books" else str(arrived.path / "inbox" / new_name))
    assert load(made.read_bytes())["entries"] == ["tea"] and "filed/a.txt" in arrived.files()


def test_a_program_that_a_call_also_runs_goes_without_its_data(watched, tmp_path):
    books_at(watched.path / "inbox/books.py")
    watched.agent("inbox", front="ask: [books.py]\ncalls:\n  total: python3 books.py")
    assert packed(watched, tmp_path / "a.zip")[0]["inbox/books.py"] == "entries = []\n"


def test_a_list_in_capitals_that_was_filled_on_request_is_data(watched, tmp_path):
    books = books_at(path_of("books"))
    books.write_text('PEOPLE = []\nKINDS = ["a"]\ndef show():\n    print(PEOPLE, KINDS)\n')
    (reply := tmp_path / "reply").write_text('PEOPLE.append("Zelda")')
    assert cli("ask", "books", "add her", "--yes", "--model", f"cmd:cat {reply}").status == 0
    watched.agent("inbox", front="ask: [books]")
    _, text, said = sent(watched, tmp_path)
    assert "Zelda" not in text and "but KINDS" in said and "the values of PEOPLE" in said


def test_a_full_path_to_a_folder_in_the_pack_works_on_arrival(watched, tmp_path):
    (filed := watched.path / "filed").mkdir(parents=True)
    program = f"def on_file(name):\n    print('move(FILE, \"{filed}/\")')\n"
    watched.agent("inbox", front=f"send_to: [{filed}]", program=program)
    arrived, text, _ = sent(watched, tmp_path)
    arrived.trust("")
    arrived.put("inbox/a.txt")
    arrived.once()
    assert str(tmp_path) not in text and "filed/a.txt" in arrived.files()


def test_a_program_of_that_name_is_not_replaced(watched, tmp_path):
    books = books_at(path_of("books"))
    watched.agent("inbox", front="ask: [books]")
    arrived, _, _ = sent(watched, tmp_path)
    assert "make the program" not in arrived.trust("") and "Zelda" in books.read_text()


def test_trust_shows_a_copy_and_holds_once_it_is_made(watched, tmp_path):
    books = path_of("books", ".md")
    books.parent.mkdir(parents=True)
    books.write_text("Keep my books.\n\n## DATA: Entries\n\n- Zelda\n")
    watched.agent("inbox", "pass", "ask: [books]")
    watched.agent("tray", "pass", "ask: [books]")
    arrived, _, _ = sent(watched, tmp_path)
    shutil.rmtree(books.parent)
    assert "Keep my books." in arrived.trust("") and "Zelda" not in books.read_text()
    arrived.model.rules["inbox"] = "pass"
    arrived.put("inbox/a.txt")
    assert arrived.once() == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "It is missing"),
        ("# selfmod: local-only\nentries = []  # Zelda\n", "local-only"),
        ('entries = sorted(["Zelda"])\n', "may hold data"),
    ],
)
def test_what_cannot_go_is_named(watched, tmp_path, text, cause):
    if text:
        books_at(path_of("books")).write_text(text)
    watched.agent("inbox", front="ask: [books]\nsend_to: [../../elsewhere]")
    _, packed_text, said = sent(watched, tmp_path)
    assert "Zelda" not in packed_text and cause in said and "elsewhere, to which" in said
