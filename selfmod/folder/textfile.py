"""Reading a text file, and writing it back in the encoding and line ends that it has."""

import codecs
from collections import Counter
from dataclasses import dataclass

from selfmod.decoding import certain_encoding, guessed_encoding
from selfmod.errors import BadReply

MAX_TEXT_BYTES = 10_000_000
_BYTE_ORDERS = {  # in these the mark stays in the text, so that the order is kept
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


@dataclass(frozen=True)
class TextFile:
    """Each method gives the file's new bytes."""

    raw: str = ""
    encoding: str = "utf-8"

    @classmethod
    def of(cls, content: bytes) -> "TextFile | None":
        marked = next((name for mark, name in _BYTE_ORDERS.items() if content.startswith(mark)), "")
        encoding = marked or certain_encoding(content) or guessed_encoding(content)
        try:
            raw = content.decode(encoding) if encoding else "\0"
        except UnicodeError:
            return None
        return None if "\0" in raw or not encoding else cls(raw, encoding)

    @property
    def text(self) -> str:
        return self.raw.removeprefix("\ufeff").replace("\r\n", "\n")

    def rewritten(self, text: str) -> bytes:
        return self._encoded("\ufeff" * self.raw.startswith("\ufeff") + self._ended(text))

    def appended(self, text: str) -> bytes:
        """On a line of its own."""
        needs_break = bool(self.text) and self.raw[-1] != "\n" and not text.startswith("\n")
        return self._encoded(self.raw + self._ended("\n" * needs_break + whole_lines(text)))

    def replaced(self, old: str, new: str) -> bytes:
        """`old` is in `text` just once."""
        if self._ended(old) in self.raw:
            return self._encoded(self.raw.replace(self._ended(old), self._ended(new)))
        return self.rewritten(self.text.replace(old, new))  # its line ends are mixed

    def _ended(self, text: str) -> str:
        is_windows = 2 * self.raw.count("\r\n") > self.raw.count("\n")
        return text.replace("\r\n", "\n").replace("\n", "\r\n") if is_windows else text

    def _encoded(self, raw: str) -> bytes:
        try:
            return raw.encode(self.encoding)
        except UnicodeEncodeError as error:
            raise BadReply(
                f"The file is saved as {self.encoding}, which has no {raw[error.start]!a}. "
                "Leave that character out."
            ) from error


def whole_lines(text: str) -> str:
    return text if text.endswith("\n") or not text else f"{text}\n"


def lost_lines(old: str, new: str) -> list[str]:
    gone = Counter(map(str.strip, old.split("\n"))) - Counter(map(str.strip, new.split("\n")))
    return list(filter(None, gone.elements()))


def readable(content: bytes | None) -> str:
    file = TextFile.of(content or b"")
    return file.text if file else f"({len(content or b''):,} bytes that are not text)"
