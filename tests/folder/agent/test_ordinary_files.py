"""Photos and documents in an agent's folder, and attached to a request."""

import json

import pytest
from in_process import cli
from model_server import Failure, ScriptedServer
from sample_files import docx, exif, image, paragraph, printed_pdf

PHOTO = image("JPEG", 4032, 3024, exif=exif())
NO_VISION = Failure(400, message="This model does not support image input")


@pytest.fixture
def desk(tmp_path):
    cli("new", "expenses", "--seed", "expenses")
    for name in ("inbox", "gallery", "receipts"):
        cli("new", tmp_path / name, "--seed", name)
    cli("folder", "trust", tmp_path)
    return tmp_path


def served(replies, *words):
    """What the command did, and the server's requests."""
    with ScriptedServer(*replies) as server:
        return cli(*words, "--model", "m", "--base-url", server.url), server.requests


def watch(desk, *replies):
    return served(replies, "watch", desk, "--once", "--settle", "0")


def last(request):
    return json.dumps(request.body["messages"][-1])


def test_a_photo_goes_through_the_gallery_to_the_books(desk, home):
    (desk / "inbox/IMG_1.jpg").write_bytes(PHOTO)
    done, requests = watch(
        desk,
        'move(FILE, "../gallery/")',
        'move(FILE, "../receipts/")',
        'ask("expenses", "7.40 at the cafe")\nmove(FILE, "entered/")',
        'spend(date(2025, 6, 1), Decimal("7.40"), "food")',
    )
    assert done.status == 0, done.said
    for request in requests[:3]:
        assert len(request.media) == 1 and "-22.95167, -43.21000" in last(request)
    assert "7.40" in (home / "runs/expenses/program.py").read_text()
    assert (desk / "receipts/entered/IMG_1.jpg").read_bytes() == PHOTO


@pytest.mark.parametrize("content", [PHOTO, image("JPEG", 9, 9)], ids=["with a date", "without"])
def test_a_model_that_cannot_see_a_receipt_enters_no_guess(desk, content):
    (desk / "receipts/IMG_1.jpg").write_bytes(content)
    guess = 'ask("expenses", "12.50 at the cafe")\nmove(FILE, "entered/")'
    done, requests = watch(desk, NO_VISION, guess, 'move(FILE, "unclear/")')
    assert "m cannot see images" in done.said and "12.50 is a guess" in last(requests[2])
    assert not requests[1].media and "Never guess" in last(requests[1])
    assert (desk / "receipts/unclear/IMG_1.jpg").exists()


@pytest.mark.parametrize("amount", ["23.80", "23,80"])
def test_it_may_enter_what_the_name_and_the_metadata_say(desk, amount):
    (desk / f"receipts/taxi {amount}.jpg").write_bytes(PHOTO)
    done, _ = watch(desk, NO_VISION, 'ask("expenses", "23.8 on 2025-06-01 at -22.95")', "Noted.")
    assert done.status == 0 and "guess" not in done.said


@pytest.mark.parametrize(
    ("text", "request_", "refused"),
    [
        ("The street party is on 14 February.", "10 at 7-11 on 2027-02-14", "10"),
        ("The party is on 14 February 2027.", "37.45 on 14 February 2027", "37.45"),
        ("The party is on February 14, 2027.", "14.00 on Feb 14th", "14.00"),
        ("The party is on 2027-02-14.", "2.00 on 14/02/2027", "2.00"),
        ("The party is at 15:00.", "15.00", "15.00"),
        ("Total 12.50", "1250", "1250"),
        ("Total 1234.50", "1,234.50", None),
        ("Total 1\u202f234,50", "1234.50", None),
        ("Total 1'234.50", "1234.50", None),
        ("Total 1.234,50", "1234.50", None),
        ("Total 12 500 Ft", "12500", None),
        ("Total $.99", "0.99", None),
        ("Total.....12€50", "12.50", None),
        ("合計 \uff11\uff0c\uff12\uff10\uff10円", "1200", None),
        ("14.02.2027,12.50,3", "12.50", None),
        ("Total 6,20 May 3 2027", "6.20", None),
        ("Total 12 Marks & Spencer", "12", None),
        ("Cafe, 2 Jan 27, total 6,20", "6.20 at the cafe on 2027-01-02", None),
        ("Dinner for two: 48.00", "24.00, half of 48.00", None),
    ],
)
def test_a_small_model_enters_no_expense_that_the_file_lacks(desk, home, text, request_, refused):
    is_entered = refused is None
    (home / ".config/selfmod").mkdir(parents=True, exist_ok=True)
    (home / ".config/selfmod/config.toml").write_text('prompt = "small"\n')
    (desk / "receipts/a.txt").write_text(text)
    second = "Noted." if is_entered else 'move(FILE, "unclear/")'
    done, _ = watch(desk, f'ask("expenses", "{request_}")\nmove(FILE, "entered/")', second)
    assert ("The file does not say" in done.said) != is_entered
    assert is_entered or f"The file does not say {refused}," in done.said
    assert (desk / "receipts" / ("entered" if is_entered else "unclear") / "a.txt").exists()


@pytest.mark.parametrize("padding", [0, 1_100_000])
def test_on_file_gets_no_text_of_a_pdf_that_is_all_ascii(desk, padding):
    (desk / "receipts/program.py").write_text(
        """def on_file(name, text):\n    print(f'move(FILE, "{len(text)}/")')\n"""
    )
    cli("folder", "trust", desk)
    (desk / "receipts/a.pdf").write_bytes(b"%PDF-1.3\n" + b"A" * padding)
    watch(desk)
    assert (desk / "receipts/0/a.pdf").exists()


def test_a_marked_document_leads_to_no_remote_request(desk, monkeypatch):
    (desk / "receipts/program.py").write_text(
        """def on_file(name):\n    print('ask("expenses", FILE)')\n"""
    )
    cli("folder", "trust", desk)
    for folder in "inbox", "receipts":
        (desk / folder / "pay.docx").write_bytes(docx(paragraph("selfmod: local-only")))
    with ScriptedServer() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        done = cli("watch", desk, "--once", "--settle", "0")
    assert done.said.count("pay.docx is marked local-only") == 2 and not server.requests


def test_attached_files_are_fitted_again_when_a_server_turns_out_to_see_no_images(desk):
    files = {
        "a.jpg": PHOTO,
        "b.pdf": printed_pdf([(9, 9, "Tea 4.50")]),
        "c.docx": docx(paragraph("Bun 3.00")),
    }
    for name, content in files.items():
        (desk / name).write_bytes(content)
    flags = [f"--attach={desk / name}" for name in files]
    done, requests = served([NO_VISION, "In Rio."], "ask", "expenses", "where?", "--json", *flags)
    assert all(text in last(requests[1]) for text in ("-22.95167", "Tea 4.50", "Bun 3.00"))
    assert "only the metadata of a.jpg" in json.loads(done.out)["notes"][0]
