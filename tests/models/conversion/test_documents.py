"""What a model gets of a PDF or a Word document."""

import io
import zlib

import pytest
from converting import CLAUDE, SIGHTED, TEXT_ONLY, attached, pictures, uninstall
from pypdf import PdfWriter
from pypdf.annotations import FreeText, Text
from sample_files import docx, paragraph, pdf, printed_pdf

from selfmod.errors import SetupError
from selfmod.models.attachments import whole_text
from selfmod.models.conversion.interface import Wanted
from selfmod.models.conversion.run import convert, convertible_format

# Drawn a column at a time, as many tills and report writers do.
BILL = [
    (50, 700, "Café crème"),
    (50, 680, "Total"),
    (300, 700, "2"),
    (400, 700, "4.50"),
    (400, 680, "9.00"),
]
BILL_TEXT = "Café crème   2   4.50\nTotal            9.00"
PROSE = [
    (50, 780 - 12 * line, f"Line {line} of a long report about nothing much at all")
    for line in range(60)
]
MARK = "selfmod: local-only"


def packed_pdf(pages):
    """With its objects in a compressed stream, as most writers have them and pypdf does not."""
    kids = b" ".join(b"%d 0 R" % (4 + n) for n in range(pages))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R/Outlines 3 0 R>>",
        b"<</Count %d/Kids[%b]/Type/Pages>>" % (pages, kids),
        b"<</Type/Outlines/Count 999>>",
        *[b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 72 72]>>"] * pages,
    ]
    index, body = b"", b""
    for number, written in enumerate(objects, 1):
        index, body = index + b"%d %d " % (number, len(body)), body + written
    stream = zlib.compress(index + body)
    return (
        b"%%PDF-1.5\n9999 0 obj\n<</Type/ObjStm/N %d/First %d/Filter/FlateDecode/Length %d>>\n"
        b"stream\n%b\nendstream\nendobj\ntrailer<</Root 1 0 R>>\nstartxref\n3\n%%%%EOF\n"
    ) % (len(objects), len(index), len(stream), stream)


SLIGHTLY_WRONG = {
    "junk before": b"\r\n" + pdf(3),
    "junk after": pdf(3) + bytes(5_000),
    "no end mark": pdf(3).replace(b"%%EOF", b""),
    "no offset of the table": pdf(3).rpartition(b"startxref")[0],
    "the offset on one line": pdf(3).replace(b"\nstartxref\n", b" startxref "),
    "a comment before the offset": pdf(3).replace(b"startxref\n", b"startxref\n% here\n"),
    "padding for an end mark": pdf(3).replace(b"\n%%EOF\n", bytes(9)),
    "no count": pdf(3).replace(b"/Count 3", b" " * 8),
    "a count that is elsewhere": pdf(3).replace(b"/Count 3", b"/Count 77 0 R"),
}


@pytest.mark.parametrize("fault", SLIGHTLY_WRONG)
def test_a_pdf_that_readers_put_up_with_is_taken(tmp_path, fault):
    assert attached(tmp_path, SLIGHTLY_WRONG[fault], CLAUDE).media[0].pages == 3


def test_claude_gets_the_pdf_itself_and_another_model_its_rows(tmp_path):
    file = attached(tmp_path, content := printed_pdf(BILL), CLAUDE)
    assert (file.media[0].content, file.presented) == (content, "")
    assert attached(tmp_path, packed_pdf(30), CLAUDE).media[0].pages == 30
    file = attached(tmp_path, content, TEXT_ONLY)
    assert f">\n{BILL_TEXT}\n</data-" in file.presented and not (file.media or file.notes)


def test_a_pdf_that_is_too_large_for_claude_goes_as_text(tmp_path):
    twenty = printed_pdf(*[BILL] * 20)
    for content, others in [
        (printed_pdf(*[BILL] * 101), ()),
        (printed_pdf(*[BILL] * 40), ()),
        (printed_pdf(BILL) + bytes(23_000_000), ()),
        (twenty, [attached(tmp_path, twenty, CLAUDE)]),
    ]:
        file = attached(tmp_path, content, CLAUDE, others)
        assert not file.media and file.text.endswith(BILL_TEXT)


def test_two_columns_of_prose_are_read_one_after_the_other(tmp_path):
    lines = [
        (x, 700 - 12 * n, f"these are words of line {x + n}") for x in (50, 320) for n in range(8)
    ]
    assert attached(tmp_path, printed_pdf(lines)).text.splitlines() == [text for *_, text in lines]


def test_an_amount_stays_under_its_heading(tmp_path):
    cells = [(50, 700, "Item"), (300, 700, "Debit"), (400, 700, "Credit")]
    cells += [(50, 680, "Tea"), (300, 680, "4.50"), (50, 660, "Refund"), (400, 660, "3.00")]
    assert attached(tmp_path, printed_pdf([*cells, (400, 640, "1.00")])).text.splitlines() == [
        "Item     Debit   Credit",
        "Tea      4.50",
        "Refund           3.00",
        "                 1.00",
    ]


def annotated_bill(kind, text):
    writer = PdfWriter(clone_from=io.BytesIO(printed_pdf(BILL)))
    writer.add_annotation(0, kind(text=text, rect=(0, 0, 90, 20)))
    writer.write(file := io.BytesIO())
    return file.getvalue()


def test_what_was_typed_onto_a_pdf_is_read(tmp_path):
    file = attached(tmp_path, annotated_bill(FreeText, "Tip 1.00"))
    assert file.text == f"{BILL_TEXT}\n\n[Filled in]\nTip 1.00"


@pytest.mark.parametrize("algorithm", ["RC4-128", "AES-256"])
def test_a_pdf_with_an_empty_password_opens(tmp_path, algorithm):
    content = printed_pdf(BILL, user_password="", owner_password="bank", algorithm=algorithm)
    file = attached(tmp_path, content, CLAUDE)
    assert (file.text, file.media) == (BILL_TEXT, ())


def test_scanned_pages_are_shown_or_named(tmp_path):
    content = printed_pdf(BILL, "scan", "scan", [], "scan")
    file = attached(tmp_path, content)
    assert [part.name for part in file.media] == ["file, page 2", "file, page 3", "file, page 5"]
    assert pictures(file)[0].height > 1_500 and not file.notes
    file = attached(tmp_path, content, TEXT_ONLY)
    for told in file.presented, file.notes[0]:
        assert "Pages 2-3, 5 are scanned or drawn, and could not be read" in told
    assert "Pages 3, 5 are" in attached(tmp_path, content, SIGHTED.with_window(4_096)).notes[0]
    with pytest.raises(SetupError, match=r"no text\. Page 1 is scanned.*a model that sees images"):
        attached(tmp_path, printed_pdf("scan"), TEXT_ONLY)


def test_a_picture_beside_text_is_shown_or_named(tmp_path):
    content = printed_pdf(["scan", *PROSE[:4]], ["scan", *PROSE], PROSE)
    file = attached(tmp_path, content)
    assert [part.name for part in file.media] == ["file, page 1"]
    assert file.notes == ("file: Page 2 has a picture, and only the text could be read.",)
    assert "Pages 1-2 have pictures" in attached(tmp_path, content, TEXT_ONLY).presented


def test_of_a_long_document_the_start_is_shown_and_both_are_told(tmp_path):
    file = attached(tmp_path, printed_pdf(*[PROSE] * 20, BILL), TEXT_ONLY)
    assert "Total" not in file.presented and whole_text(file).endswith(BILL_TEXT)
    for told in file.presented, file.notes[0]:
        assert "% of its text is shown" in told


def table(*rows, properties=""):
    cells = ("".join(f"<w:tc>{paragraph(cell)}</w:tc>" for cell in row) for row in rows)
    return f"<w:tbl>{''.join(f'<w:tr>{properties}{row}</w:tr>' for row in cells)}</w:tbl>"


def test_a_word_document_reads_as_with_its_changes_accepted(tmp_path):
    box = f"<w:txbxContent>{paragraph('Paid')}</w:txbxContent>"
    body = [
        "<w:p><w:r><w:t>No. 7</w:t></w:r><w:r><w:noBreakHyphen/></w:r><w:r><w:t>21</w:t></w:r></w:p>",
        table(["Tea", "2", "4.50"], ["Bun", "", "3.00"]),
        table(["Struck", "1"], properties="<w:trPr><w:del/></w:trPr>"),
        "<w:p><w:r><w:t>Total </w:t></w:r><w:del><w:r><w:delText>9</w:delText></w:r></w:del><w:ins><w:r><w:t>7.50</w:t></w:r></w:ins><w:moveFrom><w:r><w:t>Thanks</w:t></w:r></w:moveFrom></w:p>",
        f"<w:p><w:r><mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent></w:r></w:p>",
        "<w:p><w:moveTo><w:r><w:t>Thanks</w:t></w:r></w:moveTo><w:r><a:blip/></w:r></w:p>",
    ]
    file = attached(
        tmp_path, docx("".join(body), header=paragraph("Café"), footer=paragraph("VAT 1"))
    )
    assert (
        file.text
        == "Café\n\nNo. 7-21\nTea | 2 | 4.50\nBun |  | 3.00\nTotal 7.50\nPaid\nThanks\n\nVAT 1"
    )
    assert file.notes == ("file: It has 1 picture, which could not be read.",)


def styled(*runs):
    written = (f"<w:r><w:rPr>{style}</w:rPr><w:t>{text}</w:t></w:r>" for style, text in runs)
    return docx(f"<w:p>{''.join(written)}</w:p>")


def test_struck_text_is_marked_and_hidden_text_left_out(tmp_path):
    runs = ("<w:strike/>", "10"), ('<w:strike w:val="0"/>', "8"), ("<w:vanish/>", "7")
    assert attached(tmp_path, styled(*runs)).text == "~~10~~8"


@pytest.mark.parametrize("content", [docx("")[:-50], b"\xd0\xcf\x11\xe0" + bytes(600)])
def test_a_word_document_that_is_cut_short_or_locked_is_named_so(tmp_path, content):
    (path := tmp_path / "bill.docx").write_bytes(content)
    with pytest.raises(SetupError, match="cut short, or needs a password"):
        convert(path, convertible_format(path), Wanted())


MARKED = {
    "a PDF": printed_pdf([*BILL, (50, 600, MARK)]),
    "beside a heading": printed_pdf([(50, 700, "Payslip"), (400, 700, MARK)]),
    "past what is shown": printed_pdf(*[PROSE] * 20, [(50, 700, MARK)]),
    "a footer": docx(paragraph("Pay"), footer=paragraph(MARK)),
    "a cell": docx(table(["Pay", MARK])),
    "after a page number": printed_pdf([*BILL, (50, 30, f"Page 1 - {MARK}")]),
    "a sticky note": annotated_bill(Text, MARK),
    "hidden text": styled(("", "Pay"), ("<w:vanish/>", MARK)),
    "with a dash": docx(paragraph(MARK.replace("-", "\N{EN DASH}"))),
}


@pytest.mark.parametrize("model", [CLAUDE, TEXT_ONLY], ids=["Claude", "text"])
@pytest.mark.parametrize("where", MARKED)
def test_the_local_only_mark_counts_in_a_document(tmp_path, model, where):
    with pytest.raises(SetupError, match="file is marked local-only"):
        attached(tmp_path, MARKED[where], model)


REFUSED = {
    "2,001 pages, and the limit is 2,000": packed_pdf(2_001),
    "needs a password": pdf(user_password="secret"),
    "PDF needs a password": pdf(user_password="secret").replace(b"/Standard", b"/Vendors1"),
    "no pages": packed_pdf(1)[:90],
    "no pages can": pdf(0),
    "no pages can be": pdf(9)[:-400],
    "it has no text": docx(""),
    "it is damaged": docx("<w:p>"),
    "unpacks to 60.1 MB": docx(" " * 60_000_000),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_file_and_the_cause(tmp_path, cause):
    with pytest.raises(SetupError, match=f"Cannot attach .*file: .*{cause}"):
        attached(tmp_path, REFUSED[cause], CLAUDE)


def test_without_the_extra_a_pdf_is_read_and_the_rest_names_the_cure(tmp_path, monkeypatch):
    locked = printed_pdf(BILL, user_password="", owner_password="bank", algorithm="AES-256")
    uninstall(tmp_path, monkeypatch, "cryptography", "docx2python", "pypdfium2")
    file = attached(tmp_path, printed_pdf(BILL, "scan"))
    assert BILL_TEXT in file.text and "pip install" in file.notes[0]
    for content in locked, docx(paragraph("Tea")):
        with pytest.raises(SetupError, match=r"pip install -e '\.\[files\]'"):
            attached(tmp_path, content)
