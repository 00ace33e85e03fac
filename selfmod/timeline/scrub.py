"""Finding a text in every commit and tag, and writing them anew without it."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from selfmod.history import objects
from selfmod.history.message import CommitMessage
from selfmod.history.repository import Repository
from selfmod.history.rewrite import rewriting
from selfmod.history.tracked import Moves
from selfmod.languages.erase import eraser_for
from selfmod.models.interface import Progress
from selfmod.source.mention import Mention
from selfmod.timeline.redaction import Erased, redacted
from selfmod.turn.events import Steps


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
