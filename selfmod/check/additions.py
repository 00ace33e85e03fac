"""Adding the READMEs, routes, update hooks and callbacks that a workspace lacks."""

import posixpath
import re

from selfmod.check import calls, routing
from selfmod.check.disk import EntryKind
from selfmod.check.document import Document
from selfmod.check.finding import Finding
from selfmod.check.resolve import resolve
from selfmod.check.spelling import is_one_word
from selfmod.check.tree import Tree

_BULLET = re.compile(r"([-*+]) .*(?:\n[ \t]+\S.*)*")
_PLAIN_TITLE = re.compile(r"[\w ,'&-]{1,80}")


def additions(tree: Tree, findings: list[Finding]) -> dict[str, bytes]:
    contents = {}
    for path in sorted({each.path for each in findings if each.rule == "readme-routing"}):
        document = Document(path, "") if _is_vacant(tree, path) else _editable(tree, path)
        if document and (text := _routed(tree, document)) != document.text:
            contents[path] = document.encoded(text)
    uncovered = {(each.path, each.line) for each in findings if each.rule == "update-callback"}
    for path in sorted({path for path, _ in uncovered}):
        if document := _editable(tree, path):
            callees = [
                c for line, c in calls.without_callback(tree, document) if (path, line) in uncovered
            ]
            document = (Document.of(path, contents[path]) if path in contents else None) or document
            if callees:
                added = "\n".join(map(calls.callback, callees))
                contents[path] = document.encoded(_appended(document.text, added))
    return contents


def _is_vacant(tree: Tree, path: str) -> bool:
    folder, name = posixpath.split(path)
    return all(each.lower() != name.lower() for each in tree.entries(folder))


def _editable(tree: Tree, path: str) -> Document | None:
    """Not through a link, nor where what is appended would fall into an open fence."""
    document = None if tree.disk.entry(path) is EntryKind.LINK else tree.document(path)
    if document and Document(path, f"{document.text}\n\nx").visible.endswith("x"):
        return document
    return None


def _routed(tree: Tree, readme: Document) -> str:
    folder, text = posixpath.dirname(readme.path), readme.text
    paths = routing.unrouted(tree, folder)
    if not text.strip():
        others = (f"{folder}/{name}" for name in sorted(tree.entries(folder)) if name[0] != ".")
        paths += [each for each in others if not (tree.is_dir(each) or each.endswith(".md"))]
        text = f"# {_words(posixpath.basename(folder))}\n"
    if routes := [_route(tree, folder, path) for path in paths]:
        if last := _last_route(tree, readme):
            lines = "".join(f"\n{last[1]} {route}" for route in routes)
            text = text[: last.end()] + lines + text[last.end() :]
        else:
            heading = ["## Routes", ""] if readme.text.strip() else []
            text = _appended(text, "\n".join([*heading, *(f"- {route}" for route in routes)]))
    return text if routing.has_hook(readme) else _appended(text, routing.HOOK)


def _last_route(tree: Tree, readme: Document) -> re.Match[str] | None:
    """The last item of a list that points to something else in the folder."""
    below = posixpath.dirname(readme.path) + "/"
    for reference in reversed(readme.references):
        target = resolve(tree, readme.path, reference)
        if target and target.path.startswith(below) and target.path != readme.path:
            start = readme.text.rfind("\n", 0, reference.start) + 1
            if item := _BULLET.match(readme.text, start):
                return item
    return None


def _route(tree: Tree, folder: str, path: str) -> str:
    name = path.removeprefix(f"{folder}/")
    pointer = f"`{path}`" if is_one_word(path) else f"[{name}](<{name}>)"
    if not path.endswith(".md"):
        return pointer
    document = tree.document(path)
    title = document.headings[0].text if document and document.headings else ""
    fallback = _words(name.partition("/")[0].removesuffix(".md"))
    return f"{pointer}: {title if _PLAIN_TITLE.fullmatch(title) else fallback}"


def _words(name: str) -> str:
    words = re.sub(r"[\W_]+", " ", name).strip()
    return words[:1].upper() + words[1:]


def _appended(text: str, paragraph: str) -> str:
    return f"{text.rstrip(chr(10))}\n\n{paragraph}\n"
