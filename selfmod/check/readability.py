"""The rules `unreadable` and `front-matter`."""

from collections.abc import Collection, Iterator

from selfmod.check.disk import EntryKind, UnreadableFile
from selfmod.check.finding import Finding
from selfmod.check.tree import Tree, is_checked


def readability_findings(tree: Tree, only: Collection[str] | None) -> Iterator[Finding]:
    if only is None:
        yield from _links_and_folders(tree)
    for path in tree.documents if only is None else only:
        if is_checked(path) and tree.exists(path):
            yield from _of_document(tree, path)


def _links_and_folders(tree: Tree) -> Iterator[Finding]:
    for path, entry in tree.walk(""):
        if entry is EntryKind.LINK:
            try:
                tree.disk.require_sound_link(path)
            except UnreadableFile as fault:
                yield _unreadable(path, fault.cause, fault.cure)
    for folder in tree.disk.closed:
        yield _unreadable(folder or ".", "This folder cannot be listed.", "Check its permissions.")


def _of_document(tree: Tree, path: str) -> Iterator[Finding]:
    document = tree.document(path)
    if document is None:
        try:
            tree.read(path)
        except UnreadableFile as fault:
            yield _unreadable(path, fault.cause, fault.cure)
        else:
            yield _unreadable(path, "This file is not text.", "Save it as UTF-8, or rename it.")
        return
    if document.head.fault:
        cause = f"The front matter cannot be read: {document.head.fault}."
        cure = "Make it valid YAML between two `---` lines; put a value that holds `: ` in quotes."
        yield Finding(path, document.head.line, "front-matter", "warning", cause, cure)


def _unreadable(path: str, cause: str, cure: str) -> Finding:
    return Finding(path, 1, "unreadable", "warning", cause, cure)
