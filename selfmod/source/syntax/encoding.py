"""How a program's file is saved: its encoding, byte-order mark and line endings.

Python's own rules decide the encoding, with no guessing, so that the text is what `python` would
run.
"""

import codecs
import io
import re
import tokenize
from collections import defaultdict, deque
from dataclasses import dataclass

from selfmod.errors import BadReply
from selfmod.source.syntax import parsing
from selfmod.text import shorten


@dataclass(frozen=True)
class FileEncoding:
    """A file's bytes, and its `text` with plain newlines."""

    content: bytes
    text: str
    encoding: str

    @classmethod
    def read(cls, content: bytes) -> "FileEncoding":
        """Reads a Python file. Raises SyntaxError where Python would refuse the bytes."""
        if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise SyntaxError("it is saved as UTF-16, which Python cannot run; save it as UTF-8")
        plain = content
        if b"\r" in content:
            plain = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        try:
            encoding, _ = tokenize.detect_encoding(io.BytesIO(plain).readline)
            return cls(content, plain.decode(encoding), encoding)
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise SyntaxError(
                f"its encoding is wrong ({error}); save it as UTF-8, "
                "or name its encoding in a `# coding:` line"
            ) from error

    @classmethod
    def of_utf8(cls, content: bytes) -> "FileEncoding":
        """Reads a file in a language that cannot name another encoding. Raises BadReply."""
        encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
        try:
            text = content.decode(encoding)
        except UnicodeError as error:
            raise BadReply("It is not saved as UTF-8. Save it so.") from error
        return cls(content, text.replace("\r\n", "\n").replace("\r", "\n"), encoding)

    def encode(self, text: str) -> bytes:
        """Other text, as bytes in the encoding and with the line endings of this file."""
        if not self.encoding.startswith("utf-8"):
            self._refuse_unescapable(text)
        text = text.removesuffix("\n") if self.text and self.text[-1] != "\n" else text
        is_plain = self.encoding == "utf-8" and b"\r" not in self.content
        if is_plain or self._regular(self.text) == self.content:
            return self._regular(text)
        return self._line_by_line(text)

    def _refuse_unescapable(self, text: str) -> None:
        """Raises BadReply for a character that the encoding lacks in a raw string."""
        for found in parsing.STRING_OR_COMMENT.finditer(text):
            written, prefix = found[0], text[max(found.start() - 3, 0) : found.start()]
            lacking = written.encode(self.encoding, "ignore").decode(self.encoding) != written
            if lacking and re.search(r"\b[fF]?[rR][fF]?\Z", prefix):
                raise BadReply(
                    f"The file is saved as {self.encoding}, which lacks a character in the raw "
                    f"string {shorten(written, 60)}. Write that string without the `r`."
                )

    def _regular(self, text: str) -> bytes:
        """The bytes with one kind of line ending. What the encoding lacks becomes an escape."""
        content, newline = text.encode(self.encoding, "backslashreplace"), self._newline()
        return content if newline == b"\n" else content.replace(b"\n", newline)

    def _newline(self) -> bytes:
        """The commonest line ending."""
        if b"\r" not in self.content:
            return b"\n"
        pairs = self.content.count(b"\r\n")
        counts = {end: self.content.count(end) - pairs for end in (b"\n", b"\r")} | {b"\r\n": pairs}
        return max(counts, key=counts.__getitem__)

    def _line_by_line(self, text: str) -> bytes:
        """The bytes for a file of mixed line endings: each line that stays keeps its own."""
        mark = codecs.BOM_UTF8 if self.encoding == "utf-8-sig" else b""
        encoding, newline = self.encoding.removesuffix("-sig"), self._newline()
        saved: defaultdict[str, deque[bytes]] = defaultdict(deque)
        raw_lines = self.content.removeprefix(mark).splitlines(keepends=True)
        for line, raw in zip(_lines(self.text), raw_lines, strict=False):
            saved[line].append(raw)
        pieces = [mark]
        for line in _lines(text):
            fresh = line.encode(encoding, "backslashreplace").replace(b"\n", newline)
            piece = saved[line].popleft() if saved[line] else fresh
            # A lone CR before an empty LF line would fuse into one line ending.
            pieces.append(b"\r" if piece == b"\n" and pieces[-1].endswith(b"\r") else piece)
        return b"".join(pieces)


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def readable(content: bytes | None) -> str:
    """The text of any version, to be shown, even of one that Python would refuse."""
    try:
        return FileEncoding.read(content or b"").text
    except SyntaxError:
        return (content or b"").decode(errors="replace").replace("\r\n", "\n")
