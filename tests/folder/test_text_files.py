"""The two ways of writing text back: a verb's edit, and a repair by `check`."""

import pytest

from selfmod.check.markdown.document import Document
from selfmod.decoding import decode
from selfmod.errors import BadReply
from selfmod.folder.files import TextFile

WESTERN = "Le café est fermé à côté.\n".encode("cp1252")


@pytest.mark.parametrize(
    ("content", "by_a_verb", "by_a_repair"),
    [
        (b"", b"x\ny\n", b"x\ny\n"),
        (b"a\r\n", b"x\r\ny\r\n", b"x\r\ny\r\n"),
        (b"a\r\nb\r\nc\n", b"x\r\ny\r\n", b"x\r\ny\r\n"),
        (b"a\r\nb\n", b"x\ny\n", b"x\r\ny\n"),
        (b"a\r", b"x\ny\n", b"x\ry\r"),
        (b"\xef\xbb\xbfa\n", b"\xef\xbb\xbfx\ny\n", b"\xef\xbb\xbfx\ny\n"),
    ],
)
def test_new_text_takes_the_files_mark_and_line_ends(content, by_a_verb, by_a_repair):
    assert TextFile.of(content).rewritten("x\ny\n") == by_a_verb
    assert Document.of("a.md", content).encoded("x\ny\n") == by_a_repair


def test_an_edit_leaves_the_other_lines_as_they_are_saved():
    file = TextFile.of(b"a\r\nb\r\nc\nd")
    assert file.appended("e") == b"a\r\nb\r\nc\nd\r\ne\r\n"
    assert file.replaced("a\nb", "z") == b"z\r\nc\nd"


def test_a_character_that_the_encoding_lacks_stops_a_verb_but_not_a_repair():
    with pytest.raises(BadReply, match=r"saved as cp1252, which has no '\\u65e5'"):
        TextFile.of(WESTERN).appended("日")
    assert Document.of("a.md", WESTERN).encoded("日\n") == "日\n".encode()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_body_is_encoded_as_the_file_was(encoding):
    saved = decode("café".encode(encoding))
    assert (saved.body, saved.encode("thé")) == ("café", "thé".encode(encoding))
