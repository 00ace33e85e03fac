"""A PDF or a Word document as an item."""

from sample_files import docx, paragraph, printed_pdf

from selfmod.sweep.sources.folder import FolderSource


def test_the_reviewer_gets_a_documents_text(tmp_path):
    (tmp_path / "a.pdf").write_bytes(printed_pdf([(9, 9, "Mend the gate")]))
    (tmp_path / "b.pdf").write_bytes(printed_pdf("scan"))
    (tmp_path / "c.docx").write_bytes(docx(paragraph("selfmod: local-only")))
    text, scan, marked = map(FolderSource(tmp_path).reader().fetch, "abc")
    assert (text.body, text.is_cut, text.is_local_only) == ("Mend the gate", False, False)
    assert scan.is_cut and "Page 1 is scanned" in scan.body
    assert marked.is_local_only
