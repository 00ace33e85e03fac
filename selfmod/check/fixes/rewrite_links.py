"""Mending every reference that a set of moves would break."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from selfmod.check.fixes.link_style import (
    LinkEdit,
    edited,
    is_in_prose,
    is_one_word,
    label_edit,
    label_of,
    link_edit,
    path_to,
)
from selfmod.check.links.pointers import pointers
from selfmod.check.links.resolve import Resolved, readings, resolve, shortened
from selfmod.check.links.roles import Role, role_of
from selfmod.check.markdown.document import Document
from selfmod.check.markdown.references import Reference
from selfmod.check.overlay import EntryKind
from selfmod.check.paths import folders_above, is_pattern
from selfmod.check.rules.settings import is_code, is_settings
from selfmod.check.tree import BASELINE_FILE, Repair, Tree, is_markdown

_MOST_NOTES = 20
_MOST_CLUES = 100
_ADDRESS = re.compile(r"[`*]*\]\(<?[a-z]+://")


def with_links_mended(
    tree: Tree, moves: Mapping[str, str], folders: Mapping[str, str], with_baseline: bool = False
) -> Repair:
    """What the tree's overlay writes, and then these moves with their references mended.

    The overlay must move nothing. `folders` are those that move whole; their files are in `moves`
    too.
    """
    carried = {moves.get(path, path): content for path, content in tree.overlay.contents().items()}
    after = Tree(tree.root, Repair(moves, carried).overlay())
    rewriter = _LinkRewriter(tree, after, {**folders, **moves})
    for path, entry in sorted(tree.walk("")):
        if entry is EntryKind.LINK:
            rewriter.visit_link(path)
        elif (with_baseline or path != BASELINE_FILE) and (mended := rewriter.visit(path)):
            carried[moves.get(path, path)] = mended
    notes = list(dict.fromkeys(rewriter.notes))
    if len(notes) > _MOST_NOTES:
        notes[_MOST_NOTES:] = [f"And {len(notes) - _MOST_NOTES:,} more such."]
    return Repair(moves, carried, tuple(notes))


@dataclass
class _LinkRewriter:
    """Mends the files of `before` in turn. `new_paths` has the files and folders that move."""

    before: Tree
    after: Tree
    new_paths: Mapping[str, str]
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._spaced = [path for path in self.new_paths if not is_one_word(path)]
        self._names = {posixpath.basename(path) for path in self.new_paths}
        names = [name.removesuffix(".md") for name in self._names]
        names += map(posixpath.basename, self.new_paths.values())
        # A text with none of these needs no parsing. Only plain letters have but one spelling.
        clues = {max(re.findall(r"[a-zA-Z0-9_.-]*", name), key=len) for name in names}
        self._clues = clues if len(clues) <= _MOST_CLUES else {""}

    def new_path(self, path: str) -> str:
        return self.new_paths.get(path) or next(
            (
                self.new_paths[top] + path[len(top) :]
                for top in folders_above(path)
                if top in self.new_paths
            ),
            path,
        )

    def visit_link(self, path: str) -> None:
        """Notes a symbolic link that the moves will break."""
        leads_to = os.readlink(self.before.root / path)
        old, new = (
            os.path.normpath(os.path.join(os.path.dirname(link), leads_to))
            for link in (path, self.new_path(path))
        )
        if self.new_path(old) != new:
            self.notes.append(
                f"The symbolic link {self.new_path(path)} will break. Mend it by hand."
            )

    def visit(self, path: str) -> bytes | None:
        """The file's new content, or None if it needs none or cannot be mended."""
        if not _is_mended(path) and not is_code(path):
            return None
        document = self.before.document(path)
        if document is None:
            if _is_mended(path):
                self.notes.append(f"{path} cannot be read as text, so it was not mended.")
            return None
        if not self._may_matter(path, document.text):
            return None
        edits = list(self._edits(document))
        if edits and not _is_mended(path):
            self.notes.append(f"{path} seems to name an old path. Code is left for you to mend.")
            return None
        return edited(document, edits) if edits else None

    def _may_matter(self, source: str, text: str) -> bool:
        return source in self.new_paths or any(clue in text for clue in self._clues)

    def _edits(self, document: Document) -> Iterator[LinkEdit]:
        source, text = document.path, document.text
        found = pointers(self.before, document, self._spaced)
        found = [reference for reference in found if self._may_matter(source, reference.written)]
        labels = {
            reference: label for reference in found if (label := label_of(document, reference))
        }
        taken = {label.start(1) for label in labels.values()}
        for reference in found:
            if reference.start in taken or _ADDRESS.match(text, reference.end):
                continue
            path = self._mended(document, reference)
            if path is None:
                self._note_if_left(source, reference)
            if path is None or path == reference.path:
                continue
            yield link_edit(document, reference, path)
            if label := labels.get(reference):
                yield label_edit(label, reference, path, self.new_path(label[1]))
            if not is_one_word(path) and not is_in_prose(document, reference):
                self.notes.append(
                    f"See whether the new path needs quotes in {self.new_path(source)}."
                )

    def _mended(self, document: Document, reference: Reference) -> str | None:
        """The path to write. None if it names nothing that is known."""
        source, written, root = document.path, reference.path, f"{self.before.disk.root}/"
        if written.startswith(root):
            return root + self.new_path(written.removeprefix(root))
        if found := resolve(self.before, source, reference):
            is_word = reference.kind == "bare" and "/" not in written
            is_far = (
                is_word
                and found.base != posixpath.dirname(source)
                and is_in_prose(document, reference)
            )
            if is_far and role_of(self.before, source) is Role.OTHER:
                return None  # such as "an AGENTS.md file", in a manual
            return self._rewritten(source, reference, found)
        for reading in readings(source, reference):
            if reading.path.startswith("../") and os.path.exists(root + reading.path):
                folder = posixpath.dirname(root + self.new_path(source))
                return posixpath.relpath(root + reading.path, folder) + "/" * written.endswith("/")
        if reference.kind != "link" or reference.wiki or is_pattern(written):
            return self._by_folder(source, reference) or self._by_ending(reference)
        return None

    def _rewritten(self, source: str, reference: Reference, found: Resolved) -> str:
        path = found.path
        if self.new_path(path) == path and self.before.disk.entry(path) is not EntryKind.LINK:
            real = self.before.disk.real(path) or path  # by way of a link to a folder
            path = real if self.new_path(real) != real else path
        target, new_source = self.new_path(path), self.new_path(source)
        from_file = reference.kind in ("link", "import") or reference.path.startswith("../")
        if found.base == posixpath.dirname(source) and (found.base or from_file):
            base = posixpath.dirname(new_source)
        else:
            base = self.new_path(found.base)
        now = resolve(self.after, new_source, reference)
        if now and now.path == target and (now.base == base or not from_file or reference.wiki):
            return reference.path
        if reference.path.startswith("/") and target == found.path:
            return reference.path
        return path_to(self.after, new_source, reference, target, base)

    def _by_folder(self, source: str, reference: Reference) -> str | None:
        """Mends a pattern, or a file that is yet to be made, by the folder that it is in."""
        written = reference.path
        if reference.kind == "bare" and not re.search(r"[.*{<$]|YYYY", written):
            return None  # such as docs/tests, meaning "or"
        for folder in filter(None, folders_above(written.rstrip("/"))):
            head = reference._replace(written=f"{folder}/")
            if folder.strip("./") and (found := resolve(self.before, source, head)):
                mended = self._rewritten(source, head, found)
                if mended != head.path:
                    return mended + written[len(head.path) :]
                break
        return None

    def _by_ending(self, reference: Reference) -> str | None:
        """Mends a path with its start left off, where only one file ends that way."""
        written = reference.path
        if not (reference.wiki or is_markdown(written)) or written.startswith(("/", ".")):
            return None
        matches = shortened(self.before, reference)
        if len(matches) != 1 or (target := self.new_path(matches[0])) == matches[0]:
            return None
        if shortened(self.after, reference) == [target]:
            return written
        ending = "/".join(target.split("/")[-1 - written.count("/") :])
        is_clear = shortened(self.after, reference._replace(written=ending)) == [target]
        return ending if is_clear else target

    def _note_if_left(self, source: str, reference: Reference) -> None:
        written = reference.path
        if written.startswith(("/", "~", "$")) and posixpath.basename(written) in self._names:
            for old in self.new_paths:
                if written.endswith(f"/{old}"):
                    self.notes.append(f"{source} names {written}, which was left: is that {old}?")


def _is_mended(path: str) -> bool:
    return is_markdown(path) or is_settings(path)
