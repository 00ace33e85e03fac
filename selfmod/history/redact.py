"""Finding a text in every commit and tag, and writing them anew without it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path

from selfmod.git import objects
from selfmod.git.message import FOREIGN, CommitMessage
from selfmod.git.objects import rewriting
from selfmod.git.repository import Repository
from selfmod.git.tracked_file import Moves
from selfmod.models.interface import Progress
from selfmod.program.languages.blocks import eraser_for
from selfmod.source.edit.erase import Mention
from selfmod.turn.events import Steps

# PART: A commit message without what is being forgotten.

FORGOTTEN = "[forgotten]"
_IN_OWN_WORDS = "new", "hand-edit", "sync", "forget"  # kinds whose request selfmod wrote
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Erased:
    """The words that erasing takes out of one version. No `telling` one is left in it."""

    words: Counter[str] = field(default_factory=Counter)
    telling: frozenset[str] = frozenset()

    @classmethod
    def between(cls, content: bytes, cleaned: bytes) -> "Erased":
        old, new = (text.decode(errors="replace") for text in (content, cleaned))
        before, after = Counter(old.splitlines()), Counter(new.splitlines())
        went, came = (
            Counter(_WORD.findall("\n".join(lines.elements())))
            for lines in (before - after, after - before)
        )
        return cls(went - came, frozenset(went - came).difference(_WORD.findall(new)))


def redacted(
    text: str, mention: Mention, about: Collection[Erased] = (), quotes: Collection[str] = ()
) -> str:
    """A request goes whole, since the words around a secret often give it away.

    So do all the words of a version that is `about` erased facts, and any of the `quotes`.
    """
    message = CommitMessage.parse(text)
    telling = {word for erased in about for word in erased.telling}

    def is_clean(part: str) -> bool:
        is_named = mention.is_in(part) or mention.is_cut_off_in(part)
        return not (is_named or any(quote in part for quote in quotes))

    if message.kind == FOREIGN:
        lines = [line if is_clean(line) else FORGOTTEN for line in text.split("\n")]
        return f"{FORGOTTEN}\n" if about else mention.replaced("\n".join(lines), FORGOTTEN)

    def are_kept(lines: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(
            line for line in lines if is_clean(line) and telling.isdisjoint(_WORD.findall(line))
        )

    is_told = bool(about) and message.kind not in _IN_OWN_WORDS
    cleaned = replace(
        message,
        request=message.request if is_clean(message.request) and not is_told else FORGOTTEN,
        changes=are_kept(message.changes),
        notes=() if is_told else are_kept(message.notes),
        tool_call=message.tool_call if is_clean(message.tool_call) and not is_told else "",
    )
    if cleaned.changes != message.changes:
        cleaned = replace(cleaned, is_complete=False)
    return text if cleaned == message else cleaned.text()


class Scrub:
    """For a repository that holds one file."""

    def __init__(self, repository: Repository, path: Path, mention: Mention) -> None:
        self._repository, self._path, self._mention = repository, path, mention
        self._eraser = eraser_for(path, mention)
        self.refs = repository.refs()
        self.commits = objects.commits(repository, "--all")
        self._files = objects.files(repository, repository.pathspec(path), self.commits)
        self._tainted: dict[str, Erased] = {}  # by blob, oldest first
        self._cleaned: dict[str, str] = {}  # each commit's message
        self.requests: set[str] = set()  # those that are erased
        hashes = list(self.refs.values())
        with closing(objects.contents(repository, hashes)) as contents:
            self._tags = {
                name: raw.decode(errors="surrogateescape")
                for name, raw in zip(hashes, contents, strict=True)
                if raw.startswith(b"object ")
            }

    def messages(self) -> Iterator[tuple[str, str]]:
        """After `search`: each as it is, and as it will be."""
        yield from ((commit.text, self._cleaned[commit.hash]) for commit in self.commits)
        for text in (tag.partition("\n\n")[2] for tag in self._tags.values()):
            yield text, redacted(text, self._mention)

    def search(self) -> Steps[int]:
        """Returns how many versions of the file mention it."""
        blobs = list(dict.fromkeys(blob for _, blob in self._files.values()))
        with closing(objects.contents(self._repository, blobs)) as contents:
            for done, (blob, content) in enumerate(zip(blobs, contents, strict=True)):
                yield Progress("Searching the versions", done, len(blobs))
                if self._eraser.finds(content):
                    self._tainted[blob] = Erased.between(content, self._eraser.erase(content))
        self._clean_messages()
        return sum(blob in self._tainted for _, blob in self._files.values())

    def _clean_messages(self) -> None:
        """An undo quotes the subject of an earlier version."""
        quotes: set[str] = set()
        for commit in self.commits:
            message = commit.message
            erased = [self._erased_in(name) for name in (commit.hash, *commit.parents[:1])]
            before = erased[1] if commit.parents else Erased()
            about = erased if erased[0].words != before.words else []
            quoted = quotes if message.kind == "undo" else ()
            text = self._cleaned[commit.hash] = redacted(commit.text, self._mention, about, quoted)
            if CommitMessage.parse(text).request != message.request:
                self.requests.add(message.request)
                quotes.add(message.quoted)

    def _erased_in(self, commit: str) -> Erased:
        return self._tainted.get(self._files.get(commit, ("", ""))[1]) or Erased()

    def is_in_any_object(self) -> bool:
        with closing(objects.contents(self._repository, None)) as contents:
            return any(self._eraser.finds(_written_part(each)) for each in contents)

    def rewrite(self) -> Steps[Moves]:
        """After `search`. Returns where every ref should now point, and moves none."""
        repository, blobs = self._repository, list(self._tainted)
        with rewriting(repository, repository.relative(self._path)) as rewriter:
            with closing(objects.contents(repository, blobs)) as contents:
                for done, (blob, content) in enumerate(zip(blobs, contents, strict=True)):
                    yield Progress("Rewriting the versions", done, len(blobs))
                    rewriter.blob(blob, self._eraser.erase(content))
            for commit in self.commits:
                text, file = self._cleaned[commit.hash], self._files.get(commit.hash)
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


def _written_part(raw: bytes) -> bytes:
    """Of a git object: a file, or a commit's message without the trailers. Nothing of a tree."""
    if raw.startswith(b"tree "):
        return raw.partition(b"\n\n")[2].partition(b"\nSelfmod-Format: ")[0]
    return b"" if raw.startswith((b"100644 ", b"100755 ")) else raw
