"""Files that go with a request: reading them, and whether a model can take them."""

import json
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from selfmod.decoding import Decoded, decode
from selfmod.errors import SelfmodError, SetupError
from selfmod.models.conversion.interface import Converted, Format, Wanted
from selfmod.models.conversion.run import convert
from selfmod.models.interface import Attachment, Media, ModelInfo, as_data, estimate_tokens
from selfmod.models.local_only import MARK, is_local_only, marked, require_may_send
from selfmod.text import inert, megabytes, one_line

MAX_TEXT_BYTES = 5_000_000  # more than any window holds
MAX_REQUEST_BYTES = 22_000_000  # which in base64, with the rest of the prompt, is under 32 MB

_PAGE_TOKENS = 5_000  # a dense page is read twice: about 3,000 as text and 1,600 as an image
_STAMP_CHARACTERS = 100  # such as the name of the scanner
_FEWEST_TOKENS = 500  # with less of a file, a refusal serves better

_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_SAMPLE = 65_536


@dataclass(frozen=True)
class AttachedText(Attachment):
    """An attached text file, with what the person should know of how it was read."""

    notes: tuple[str, ...] = ()
    whole_text: str = field(default="", repr=False)  # if `text` is only its start


@dataclass(frozen=True)
class ConvertedFile(AttachedText):
    """A photo, a PDF or a Word document, as much of it as one model can take."""

    is_picture: bool = False  # whose text is its date and place
    gaps: tuple[str, ...] = ()  # sentences on what the model does not get

    @property
    def is_unseen(self) -> bool:
        """Whether the model gets nothing of what it shows."""
        is_scan = bool(self.gaps) and len(self.text) < _STAMP_CHARACTERS
        return (self.is_picture or is_scan) and not self.media

    @cached_property
    def presented(self) -> str:
        name, lines = json.dumps(self.name, ensure_ascii=False), []
        if self.is_picture and self.text:
            lines += [f"The metadata of the picture {name} is data too:", as_data(self.text)]
        elif self.text and not any(part.kind == "PDF" for part in self.media):
            lines.append(Attachment(self.name, self.text).presented)
        if self.is_picture and self.is_unseen:
            lines.append(f"You cannot see the picture {name}. Never guess what it shows.")
        if self.gaps:
            lines.append(f"Of {name}: {' '.join(self.gaps)} Never guess what is missing.")
        return "\n".join(lines)


class TooLarge(SetupError):
    """A file is past a limit. `cause` says which, without the path or the cure."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"Cannot attach {path}: {problem}")
        self.cause = problem.partition(". ")[0]


class _Refused(Exception):
    """A file cannot be attached. The message gives the cause, then the cure."""


class _OverLimit(_Refused):
    """A refusal of a sound file, for its size."""


def read_attachment(
    path: Path, as_text: Callable[[str, bytes], Attachment] | None = None
) -> Attachment:
    """A file that needs no converting, as text.

    `as_text` takes its name and bytes, in place of `text_attachment`.
    Raises TooLarge past a limit, and SetupError for any other file that no model can take.
    """
    with _explained(path):
        return (as_text or text_attachment)(_name(path), _content(path))


def read_converted(
    path: Path, format: Format, model: ModelInfo, room: int, others: Sequence[Attachment] = ()
) -> ConvertedFile:
    """As much of the file as the model can take beside the others, in a prompt with this room.

    Raises SetupError if that is nothing.
    """
    room -= sum(file.tokens for file in others)
    share = max(room * 3 // 4, _FEWEST_TOKENS)  # the rest is for the request and further steps
    is_picture = format in ("image", "HEIC")
    with _explained(path):
        wanted = Wanted(
            picture_tokens=share * 2 // 3 if "image" in model.sees else 0,
            pdf_pages=_pages_left(model, room, others, path.stat().st_size),
        )
        converted = convert(path, format, wanted)
        file = ConvertedFile(
            name := _name(path),
            converted.text,
            _media(name, converted),
            is_picture=is_picture,
            gaps=converted.gaps,
        )
        if not (file.text or file.media):
            raise _Refused(_why_empty(file, model))
    if not (is_picture or converted.pdf):
        file = _cut_to(file, max(share - sum(part.tokens for part in file.media), _FEWEST_TOKENS))
    notes = [f"{name}: {gap}" for gap in file.gaps]
    if is_picture and file.is_unseen:
        notes.append(f"{model.name} cannot see images, so it gets only the metadata of {name}.")
    return replace(file, notes=tuple(notes))


def _pages_left(model: ModelInfo, room: int, others: Sequence[Attachment], size: int) -> int:
    """The most pages that a PDF of this size may have, if it is to go as it is."""
    media = [part for file in others for part in file.media]
    size += sum(len(part.content) for part in media)
    if "PDF" not in model.sees or size > MAX_REQUEST_BYTES:
        return 0
    return min(_most_pages(model) - sum(part.pages for part in media), room // _PAGE_TOKENS - 1)


def _most_pages(model: ModelInfo) -> int:
    """The PDF pages that Claude takes in one request, and as many images."""
    return 600 if model.context_tokens >= 1_000_000 else 100


def _media(name: str, converted: Converted) -> tuple[Media, ...]:
    if pages := converted.pdf_pages:
        return (Media(name, "PDF", converted.pdf, "application/pdf", pages * _PAGE_TOKENS, pages),)
    return tuple(
        Media(f"{name}{picture.part}", "image", picture.content, picture.media_type, picture.tokens)
        for picture in converted.pictures
    )


def _why_empty(file: ConvertedFile, model: ModelInfo) -> str:
    if file.is_picture:
        return f"{model.name} cannot see images, and this has no date or place. Use one that can."
    return " ".join(["it has no text.", *file.gaps])


def _cut_to(file: ConvertedFile, tokens: int) -> ConvertedFile:
    """The document, or only its start if its text needs more than these tokens."""
    text = file.text
    if (needed := estimate_tokens(text)) <= tokens:
        return file
    size = len(encoded := text.encode()) * tokens // needed
    start = encoded[:size].decode(errors="ignore")
    start = start[: max(start.rfind("\n"), len(start) - 200)]  # at a line's end, if one is near
    gap = f"It is too long, so only the first {len(start) / len(text):.0%} of its text is shown."
    if is_local_only(text) and not is_local_only(start):
        start += f"\n{MARK}"
    return replace(file, text=start, whole_text=text, gaps=(*file.gaps, gap))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Raise whatever goes wrong in reading the file as a SetupError that names it."""
    try:
        yield
    except OSError as error:
        problem = f"{error.strerror}. Check the path and its permissions."
        raise SetupError(f"Cannot attach {path}: {problem}") from None
    except _OverLimit as refusal:
        raise TooLarge(path, str(refusal)) from None
    except (_Refused, SelfmodError) as refusal:
        raise SetupError(f"Cannot attach {path}: {refusal}") from None


def _name(path: Path) -> str:
    return inert(one_line(path.name))


def notes_on(file: Attachment) -> tuple[str, ...]:
    """What to tell the person who attached it."""
    return file.notes if isinstance(file, AttachedText) else ()


def whole_text(file: Attachment) -> str:
    """All of its text, of which the model may be shown only the start."""
    return (isinstance(file, AttachedText) and file.whole_text) or file.text


def require_can_see(model: ModelInfo, attachments: Sequence[Attachment]) -> None:
    """Raise SetupError unless the model can take these attachments in one request."""
    require_may_send(marked((file.name, file.text) for file in attachments), model)
    media = [part for file in attachments for part in file.media]
    if unseen := next((part for part in media if part.kind not in model.sees), None):
        raise SetupError(f"{model.name} cannot see {unseen.kind}s, and {unseen.name} is one.")
    _require_few_enough(model, media)
    needed = sum(file.tokens for file in attachments)
    room = model.prompt_room
    if needed > room:
        raise SetupError(
            f"What is attached may need {needed:,} tokens, and {model.name} has room for "
            f"{room:,}. Attach less, or {model.larger_window or 'use a larger model'}."
        )


def _require_few_enough(model: ModelInfo, media: Sequence[Media]) -> None:
    images = sum(part.kind == "image" for part in media)
    most, pages = _most_pages(model), sum(part.pages for part in media)
    for number, things in ((images, "images"), (pages, "PDF pages")):
        if number > most:
            raise SetupError(
                f"{number:,} {things} are attached, and {model.name} takes {most} in one "
                "request. Attach fewer at a time."
            )
    size = sum(len(part.content) for part in media)
    if size > MAX_REQUEST_BYTES:
        raise SetupError(
            f"The attachments come to {megabytes(size)}, and the limit for a request is "
            f"{megabytes(MAX_REQUEST_BYTES)}. Attach fewer at a time."
        )


def _content(path: Path) -> bytes:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise _Refused("it is a folder. Attach the files in it one by one.")
    if not stat.S_ISREG(status.st_mode):
        raise _Refused("it is a pipe or a device. Save its content to a file, and attach that.")
    _require_size(status.st_size, MAX_REQUEST_BYTES, "a request", "Attach a part of it.")
    return path.read_bytes()


def text_attachment(name: str, content: bytes, limit: int = MAX_TEXT_BYTES) -> AttachedText:
    found = decode(content[:limit], lenient=True)
    if found is None or (text := _plain(found)) is None:
        raise _Refused("it is not text, an image, a PDF or a .docx. Export it as one of those.")
    cure = "Attach a part of it, or use `selfmod import` for a table."
    _require_size(len(content), limit, "text", cure)
    if not text.strip():
        raise _Refused("it is empty. Check that it was saved, or has finished downloading.")
    if guess := found.guess_note(name):
        return AttachedText(name, text, notes=(f"{guess} If that is wrong, save it as UTF-8.",))
    return AttachedText(name, text)


def decoded(content: bytes) -> str | None:
    """The bytes as text with plain newlines, or None if they are not text."""
    found = decode(content, lenient=True)
    return _plain(found) if found else None


def _plain(found: Decoded) -> str | None:
    text = found.body
    if len(_CONTROL.findall(text, 0, _SAMPLE)) * 100 > min(len(text), _SAMPLE):
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _require_size(size: int, limit: int, what: str, cure: str) -> None:
    if size > limit:
        raise _OverLimit(
            f"it is {megabytes(size)}, and the limit for {what} is {megabytes(limit)}. {cure}"
        )
