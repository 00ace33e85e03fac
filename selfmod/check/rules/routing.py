"""The rule `readme-routing`: each folder of operations/ routes to its files, and stays current."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from functools import lru_cache

from selfmod.check.markdown.document import Document, Sentence, paragraphs, vocabulary
from selfmod.check.paths import covers, paths_in
from selfmod.check.rules.scope import CheckScope, Violation
from selfmod.check.rules.stores import DATE
from selfmod.check.tree import Tree

HOOK = "When a file in this folder is added, moved or changed, update this README."
_UPKEEP = re.compile(
    r"\bhooks?\b|call-?backs?|mainten|maintain|upkeep|housekeeping|in sync|up[ -]to[ -]date"
    r"|(?:when|how|what) to (?:update|change|edit)|on (?:change|update)|keeping .{0,30}current"
    r"|^updat(?:es?|ing)(?: this.*| rules?| triggers?| policy)?$|^(?:if|when) .{0,60}changes?"
)
_CONDITIONS = vocabulary("if when whenever after once on upon should any every each")
_CHANGES = vocabulary(
    """change changes changed changing rename renames renamed renaming moves moved moving edited
    modify modified modifying modification"""
)
_COMINGS_AND_GOINGS = vocabulary(
    """add adds added adding new remove removes removed removing move delete deleted deleting edit
    editing create created creating retire retired updated"""
)
_PARTS = vocabulary(
    """file files folder folders directory directories subdirectory subfolder spec specs step
    steps automation automations operation operations workflow route routes readme callee"""
)
_MENDS = vocabulary(
    """update updated updating revise revised adjust amend sync refresh review revisit recheck
    check fix mend edit reflect mirror rewrite correct list register route"""
)
_HERE = vocabulary("here readme table above below index routing routes")
_KEEP = re.compile(
    r"keep .{0,60}(?:in sync|up[ -]to[ -]date)|keep this .{0,40}current|update this (?:file|readme)"
    r"|^\W*(?:update[ _-]?(?:hooks?|callbacks?)|callbacks?|(?:self-)?maintenance|on change)\W*:"
)


def readmes(scope: CheckScope) -> Iterator[Violation]:
    tree = scope.tree
    for folder in _folders(tree, scope.touched):
        readme = f"{folder}/README.md"
        if not tree.exists(readme):
            if _contents(tree, folder) or folder == "operations":
                cure = f'Create it, naming each file of the folder, and end it with "{HOOK}"'
                yield Violation(readme, 1, f"`{folder}/` has no README.md.", cure, "error")
        elif document := tree.document(readme):
            if not document.text.strip():
                cure = f'Say what the folder is for, name its files, and end with "{HOOK}"'
                yield Violation(readme, 1, "This README is empty.", cure, "error")
                continue
            if not has_hook(document):
                yield Violation(readme, 1, "This README has no update hook.", f'Add "{HOOK}"')
            for path in unrouted(tree, folder):
                cure = "Add a line that names it and says when to read it."
                yield Violation(readme, 1, f"This README does not route to `{path}`.", cure)


def unrouted(tree: Tree, folder: str) -> list[str]:
    """The instructions directly in `folder` that its README omits. A subfolder is its README."""
    contents = [path for path in _contents(tree, folder) if path.endswith(".md")]
    readme = f"{folder}/README.md"
    document = tree.document(readme) if contents and tree.exists(readme) else None
    text = document.text.replace("%20", " ") if document else ""
    named = set(re.findall(r"(?<![\w.-])[\w.-]++(?=/|`|\]|\*\*|(?<=\.md))", text))
    globs = [path for path in paths_in(text) if "*" in path] if "*" in text else []
    globs += [f"{folder}/{pattern}" for pattern in globs]
    missing = []
    for path in contents:
        name = path[len(folder) + 1 :].partition("/")[0]
        if name in named or name.removesuffix(".md") in named or path == "operations/MEMORY.md":
            continue
        if not re.search(rf"(?<![\w-]){re.escape(name)}(?:/|\)|(?<=\.md))", text):
            missing.append(path)
    return [path for path in missing if not covers(globs, path, date.today())]


def has_hook(document: Document) -> bool:
    """Whether a README says when it is to be updated."""
    if any(re.search("hook|callback", str(key)) for key in document.front_matter):
        return True
    if HOOK in document.visible:
        return True
    return any(any(map(is_upkeep, paragraph)) for paragraph in paragraphs(document))


def is_upkeep(sentence: Sentence) -> bool:
    """Whether it says what to update when something changes."""
    words = sentence.words
    if _is_upkeep_heading(sentence.heading):
        return True
    changes = not _CHANGES.isdisjoint(words) or not (
        _COMINGS_AND_GOINGS.isdisjoint(words) or _PARTS.isdisjoint(words)
    )
    mends = changes and not (_MENDS.isdisjoint(words) and _HERE.isdisjoint(words))
    if mends and ("update" in words or not _CONDITIONS.isdisjoint(words)):
        return True
    return (":" in sentence.text or "keep" in words or "update" in words) and bool(
        _KEEP.search(sentence.text.lower())
    )


@lru_cache(maxsize=64)
def _is_upkeep_heading(heading: str) -> bool:
    return bool(_UPKEEP.search(heading))


def _folders(tree: Tree, touched: Collection[str] | None) -> list[str]:
    paths: Iterable[str] = tree.files_under("operations") if touched is None else touched
    folders = {"operations"} if touched is None else set()
    for path in paths:
        folder = posixpath.dirname(path) if path.startswith("operations/") else ""
        while folder and folder not in folders:
            folders.add(folder)
            folder = posixpath.dirname(folder)
    return sorted(folder for folder in folders if _needs_route(folder))


def _contents(tree: Tree, folder: str) -> list[str]:
    found = []
    for name in sorted(tree.entries(folder)):
        path = f"{folder}/{name}"
        if _needs_route(path) and name != "README.md" and tree.exists(path):
            found.append(f"{path}/README.md" if tree.is_dir(path) else path)
    return found


def _needs_route(path: str) -> bool:
    """Whether it needs a route. A dated record is for `feedback-pointer` to report."""
    return "/." not in path and "__pycache__" not in path and not DATE.search(path)
