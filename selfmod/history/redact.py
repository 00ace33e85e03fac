"""Finding a text in every commit and tag, and writing them anew without it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from selfmod.git import objects, packing
from selfmod.git.message import FOREIGN, CommitMessage
from selfmod.git.objects import rewriting
from selfmod.git.repository import Repository
from selfmod.git.tracked_file import Moves
from selfmod.models.interface import Progress
from selfmod.program.import_log import ImportRecord
from selfmod.program.languages.blocks import eraser_for
from selfmod.source.edit.erase import Mention
from selfmod.source.syntax.encoding import readable
from selfmod.source.syntax.items import ItemCutter
from selfmod.tables.fingerprints import Fingerprint
from selfmod.turn.events import Events

FORGOTTEN = "[forgotten]"
_IN_OWN_WORDS = "new", "hand-edit", "sync", "forget"  # kinds whose request selfmod wrote
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class ErasedWords:
    """The words that erasing takes out of one version."""

    words: Counter[str] = field(default_factory=Counter)
    revealing: frozenset[str] = frozenset()  # those that the version has nowhere else

    @classmethod
    def between(cls, content: bytes, cleaned: bytes) -> "ErasedWords":
        old, new = (text.decode(errors="replace") for text in (content, cleaned))
        before, after = Counter(old.splitlines()), Counter(new.splitlines())
        went, came = (
            Counter(_WORD.findall("\n".join(lines.elements())))
            for lines in (before - after, after - before)
        )
        return cls(went - came, frozenset(went - came).difference(_WORD.findall(new)))


class HistoryRedactor:
    """Takes a mention out of every commit and tag of a repository that holds one file."""

    def __init__(self, repository: Repository, path: Path, mention: Mention) -> None:
        self._repository, self._path, self._mention = repository, path, mention
        self._eraser = eraser_for(path, mention)
        self.refs = repository.refs()
        self.commits = objects.commits(repository, "--all")
        self._files = objects.files(repository, repository.pathspec(path), self.commits)
        self._erased_by_blob: dict[str, ErasedWords] = {}  # oldest first
        self._new_messages: dict[str, str] = {}  # by commit
        self.requests: set[str] = set()  # those that are erased from messages
        hashes = list(self.refs.values())
        with closing(objects.contents(repository, hashes)) as contents:
            self._tags = {
                name: raw.decode(errors="surrogateescape")
                for name, raw in zip(hashes, contents, strict=True)
                if raw.startswith(b"object ")
            }

    def messages(self) -> Iterator[tuple[str, str]]:
        """Each message as it is, and as it will be. Call `search` first."""
        yield from ((commit.text, self._new_messages[commit.hash]) for commit in self.commits)
        for text in (tag.partition("\n\n")[2] for tag in self._tags.values()):
            yield text, redacted(text, self._mention)

    def search(self) -> Events[int]:
        """Find what must change, and return how many versions of the file mention it."""
        blobs = list(dict.fromkeys(blob for _, blob in self._files.values()))
        with closing(objects.contents(self._repository, blobs)) as contents:
            for done, (blob, content) in enumerate(zip(blobs, contents, strict=True)):
                yield Progress("Searching the versions", done, len(blobs))
                if self._eraser.finds(content):
                    self._erased_by_blob[blob] = ErasedWords.between(
                        content, self._eraser.erase(content)
                    )
        self._redact_messages()
        return sum(blob in self._erased_by_blob for _, blob in self._files.values())

    def _redact_messages(self) -> None:
        """Work out each commit's new message, oldest first: an undo quotes an earlier request."""
        quotes: set[str] = set()
        for commit in self.commits:
            message = commit.message
            erased = [self._erased_in(name) for name in (commit.hash, *commit.parents[:1])]
            before = erased[1] if commit.parents else ErasedWords()
            about = erased if erased[0].words != before.words else []
            quoted = quotes if message.kind == "undo" else ()
            text = commit.text
            if (imported := self._import_record(commit, bool(about))) != message.imported:
                text = replace(message, imported=imported).text()
            text = self._new_messages[commit.hash] = redacted(text, self._mention, about, quoted)
            if CommitMessage.parse(text).request != message.request:
                self.requests.add(message.request)
                quotes.add(message.quoted)

    def _import_record(self, commit: objects.Commit, loses_rows: bool) -> str:
        """An import's record without the mention, and without the fingerprints of erased rows."""
        text = commit.message.imported
        if (record := ImportRecord.parse(text)) is None:
            return "" if loses_rows or self._mention.is_in(text) else text
        if self._mention.is_in(record.into):
            return ""
        cleaned = record
        if any(map(self._mention.is_in, record.names)):
            cleaned = replace(record, reading=replace(record.reading, columns=(), sheet=""))
        if loses_rows:
            [content] = objects.contents(self._repository, [self._files[commit.hash][1]])
            cleaned = cleaned.with_rows(_rows_left(record, content, self._eraser.erase(content)))
        return text if cleaned == record else str(cleaned)

    def _erased_in(self, commit: str) -> ErasedWords:
        return self._erased_by_blob.get(self._files.get(commit, ("", ""))[1]) or ErasedWords()

    def is_in_any_object(self) -> bool:
        """Whether git holds the mention anywhere, even in an object that nothing reaches."""
        every_object = objects.contents(self._repository, None)
        with packing.paused(self._repository), closing(every_object) as contents:
            return any(self._eraser.finds(_written_part(raw)) for raw in contents)

    def rewrite(self) -> Events[Moves]:
        """Write the new commits after `search`. Returns where each ref must point; none moves."""
        repository, blobs = self._repository, list(self._erased_by_blob)
        with rewriting(repository, repository.relative(self._path)) as rewriter:
            with closing(objects.contents(repository, blobs)) as contents:
                for done, (blob, content) in enumerate(zip(blobs, contents, strict=True)):
                    yield Progress("Rewriting the versions", done, len(blobs))
                    rewriter.blob(blob, self._eraser.erase(content))
            for commit in self.commits:
                text, file = self._new_messages[commit.hash], self._files.get(commit.hash)
                rests_on = (*commit.parents, *(file or ()))
                if text != commit.text or any(part in rewriter.marks for part in rests_on):
                    rewriter.commit(commit, text, file)
        hashes = rewriter.hashes
        hashes |= {name: self._retagged(tag, hashes) for name, tag in self._tags.items()}
        return {ref: (old, hashes.get(old, old)) for ref, old in self.refs.items()}

    def _retagged(self, tag: str, hashes: dict[str, str]) -> str:
        head, _, text = tag.partition("\n\n")
        target = head.split()[1]
        head = head.replace(target, hashes.get(target, target))
        cleaned = f"{head}\n\n{redacted(text, self._mention)}"
        if cleaned != tag:
            cleaned = cleaned.partition("-----BEGIN ")[0]  # a signature would no longer hold
        feed = cleaned.encode(errors="surrogateescape")
        return self._repository.git("hash-object", "-t", "tag", "-w", "--stdin", feed=feed)


def redacted(
    text: str, mention: Mention, about: Collection[ErasedWords] = (), quotes: Collection[str] = ()
) -> str:
    """A commit message without the mention.

    A request goes whole, since the words around a secret often give it away. So do all the words
    of a version that is `about` erased facts, and any line with one of the `quotes`.
    """
    message = CommitMessage.parse(text)
    revealing = {word for erased in about for word in erased.revealing}

    def is_clean(part: str) -> bool:
        is_named = mention.is_in(part) or mention.is_cut_off_in(part)
        return not (is_named or any(quote in part for quote in quotes))

    if message.kind == FOREIGN:
        lines = [line if is_clean(line) else FORGOTTEN for line in text.split("\n")]
        return f"{FORGOTTEN}\n" if about else mention.replaced("\n".join(lines), FORGOTTEN)

    def kept(lines: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(
            line for line in lines if is_clean(line) and revealing.isdisjoint(_WORD.findall(line))
        )

    reveals = bool(about) and message.kind not in _IN_OWN_WORDS
    cleaned = replace(
        message,
        request=message.request if is_clean(message.request) and not reveals else FORGOTTEN,
        changes=kept(message.changes),
        notes=() if reveals else kept(message.notes),
        tool_call=message.tool_call if is_clean(message.tool_call) and not reveals else "",
    )
    if cleaned.changes != message.changes:
        cleaned = replace(cleaned, is_complete=False)
    return text if cleaned == message else cleaned.text()


def _rows_left(record: ImportRecord, content: bytes, cleaned: bytes) -> list[Fingerprint]:
    """The fingerprints of an import's rows after erasing. A row that lost a part gets a blank."""
    try:
        old, new = (
            list(ItemCutter().program(readable(text))[record.into].items)
            for text in (content, cleaned)
        )
    except (SyntaxError, KeyError):
        return []
    rows, whole = list[Fingerprint](), set(old)
    for item, row in zip(reversed(old), reversed(record.fingerprints()), strict=False):
        if new and (new[-1] == item or new[-1] not in whole):
            rows.append(row if new.pop() == item else Fingerprint())
    return [] if record.is_set else rows[::-1]


def _written_part(raw: bytes) -> bytes:
    """The text of a git object: a file, or a commit's message without the trailers."""
    if raw.startswith(b"tree "):
        return raw.partition(b"\n\n")[2].partition(b"\nSelfmod-Format: ")[0]
    return b"" if raw.startswith((b"100644 ", b"100755 ")) else raw
