"""The seeds from end to end, through the real SDK and a loopback server."""

from decimal import Decimal

from harness import git, load
from in_process import cli
from model_server import ScriptedServer
from sample_files import pdf, png


def test_an_image_and_a_pdf_are_recognised_passed_on_and_entered(tmp_path, home, monkeypatch):
    cli("new", "expenses", "--seed", "expenses")
    for name in ("inbox", "gallery", "receipts"):
        cli("new", tmp_path / name, "--seed", name)
    cli("folder", "trust", tmp_path)
    files = {"a.png": png(), "b.pdf": pdf()}
    replies = []
    for amount in ("7.40", "12.00"):
        replies += [
            'move(FILE, "../receipts/")',
            f'ask("expenses", "{amount} at the cafe today")\nmove(FILE, "entered/")',
            f'expenses.append(Expense(date.today(), Decimal("{amount}"), "food", "cafe"))',
        ]
    with ScriptedServer(*replies) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        for name, content in files.items():
            (tmp_path / "inbox" / name).write_bytes(content)
            done = cli("watch", tmp_path, "--once", "--settle", "0")
            assert done.status == 0, done.said
    image, document = ("image", "image/png", png()), ("document", "application/pdf", pdf())
    media = [request.media for request in server.requests]
    assert media == [[image], [image], [], [document], [document], []]
    program = home / "runs" / "expenses" / "program.py"
    assert [entry.amount for entry in load(program.read_text())["expenses"]] == [
        Decimal("7.40"),
        12,
    ]
    assert len(git(program.parent, "log", "--format=%s").splitlines()) == 3
    assert {
        file.name: file.read_bytes() for file in (tmp_path / "receipts/entered").iterdir()
    } == files
