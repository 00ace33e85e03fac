"""How much it matters that a reference names no file. docs/check.md gives the same order."""

import os
import re
from enum import Enum, auto

from selfmod.check.links import renames
from selfmod.check.links.resolve import is_left_out, readings, shortened
from selfmod.check.links.roles import DATE, ENTRY_NAMES, Role, is_archived, is_sample, skill_of
from selfmod.check.links.wording import Wording
from selfmod.check.markdown.document import Document
from selfmod.check.markdown.references import SUFFIXES, Reference, suffix_of
from selfmod.check.paths import join
from selfmod.check.tree import Tree, is_markdown

_PATTERN = re.compile(r"[*<>{}\[\]$%^\\…|]|\.\.\.|^[~@:-]|^[A-Za-z]:|YYYY|yyyy|path/to/")
_PLACEHOLDER = re.compile(
    r"(?<![A-Za-z])(?:MM|DD|XX+|xxx+|NN+|[NX](?=[./])|DATE|NAME|SLUG|ID|TOPIC|TODAY)(?![A-Za-z])"
    r"|(?i:(?<![a-z])(?:foo|bar|baz|your|my(?=[-_])|some(?=[-_]))(?![a-z]))"
    r"|(?:^|/)(?:file(?:name)?\d?|name|path|example|[a-z]+[-_]name)(?:\.\w+)?(?:/|$)"
    r"|(?:^|/)(?:x|y|xyz|abc)\.\w+$"
)
_DOMAIN = re.compile(r"[\w.-]+\.(?:com|org|net|io|ai|dev|app|co|gov|edu|me|cn|sh|so|gg)/")
_RUN_TIME = re.compile(
    r"(?:^|/)\.?(?:te?mp|out|outputs?|dist|build|cache|logs?|state|backups?|archive|venv|git"
    r"|node_modules|selfmod)/|\.(?:jsonl|log|db|sqlite|lock|env)$|\.local\.|state\.json$"
    r"|/memory/$"
)
_COMMON_NAME = re.compile(
    r"(?:readme|agents|claude|gemini|skill|changelog|contributing|plans?|todo|tasks?|notes|prd|spec"
    r"|design|summary|report|index|content|context|input|output|draft)\.md"
    r"|(?:src|lib|tests?|scripts|data|config|assets|references|templates|examples|public|app)/"
    r"|(?:package(?:-lock)?|tsconfig|config|settings|requirements|pyproject|setup|main|index)\.\w+",
    re.IGNORECASE,
)
_SKILL_FOLDERS = "references/", "scripts/", "assets/"
_STORES = "operations/", "docs/"


class Seriousness(Enum):
    """The verdict on a reference that names no file."""

    ERROR = auto()
    WARNING = auto()
    HARMLESS = auto()
    EXPECTED = auto()  # the text allows for its absence, which holds for other mentions of it too


def is_literal(reference: Reference) -> bool:
    """Whether its form is a path's: not a glob, a variable, an address or words such as yes/no."""
    path = reference.path
    if _PATTERN.search(path) or _DOMAIN.match(path):
        return False
    if reference.kind == "link":
        return True
    if reference.kind == "bare" and " " in path:
        return False
    has_suffix = suffix_of(path) in SUFFIXES
    is_list = any(suffix_of(part) in SUFFIXES for part in path.split("/")[:-1])
    is_folder = path.endswith("/") or (reference.kind == "code" and "/" in path)
    return (has_suffix or is_folder) and not is_list and not path.startswith("/")


def verdict_on(tree: Tree, document: Document, reference: Reference, role: Role) -> Seriousness:
    """Judges a literal reference that does not resolve, in a document with this role."""
    source = document.path
    is_import = reference.kind == "import" and os.path.basename(source) in ENTRY_NAMES
    is_link = (reference.kind == "link" and not reference.wiki) or is_import
    if role in (Role.SITE, Role.REPORT) and not is_link:
        return Seriousness.HARMLESS
    if document.is_in_sample(reference.start):
        return Seriousness.HARMLESS
    paths = [reading.path for reading in readings(source, reference)]
    if (
        not is_link
        and not tree.is_workspace
        and document.text.endswith("workspace/", 0, reference.start)
    ):
        return Seriousness.HARMLESS
    if not is_link and reference.path.startswith(".") and f"~/{reference.path}" in document.text:
        return Seriousness.HARMLESS
    if paths[0].partition("/")[0] == "..":
        is_broken = is_markdown(paths[0]) and not os.path.lexists(tree.root / paths[0])
        is_own = is_link and role is Role.INSTRUCTION and not is_sample(source)
        return Seriousness.WARNING if is_broken and is_own else Seriousness.HARMLESS
    judge = _on_link if is_link else _on_path
    verdict = judge(tree, source, reference, role, Wording(document, reference))
    is_fault = verdict in (Seriousness.ERROR, Seriousness.WARNING)
    if is_fault and is_left_out(tree, _anchored(tree, source, reference) or paths[:2]):
        return Seriousness.HARMLESS
    return verdict


def _on_link(tree: Tree, source: str, link: Reference, role: Role, wording: Wording) -> Seriousness:
    if wording.is_optional():
        return Seriousness.EXPECTED
    if renames.fate(tree, source, link):
        return (
            Seriousness.ERROR
            if role is not Role.SITE or is_markdown(link.path)
            else Seriousness.HARMLESS
        )
    if role is Role.SITE or is_sample(source) or _is_placeholder(link):
        return Seriousness.HARMLESS
    path = link.path
    is_file = suffix_of(path) in SUFFIXES - {"html"} or path in ("LICENSE", "Makefile")
    if not is_file or path.startswith("/") or (link.kind == "import" and not is_markdown(path)):
        page = link._replace(written=f"{link.written.rstrip('/')}.md")
        if not _is_anchored(tree, source, link) or shortened(tree, page):
            return Seriousness.HARMLESS  # a page of a site, or a stand-in such as `url`
    return Seriousness.WARNING if wording.is_example() else Seriousness.ERROR


def _on_path(tree: Tree, source: str, path: Reference, role: Role, wording: Wording) -> Seriousness:
    if wording.is_optional() or wording.is_of_the_past():
        return Seriousness.EXPECTED
    is_output = _is_made_later(tree, path, wording)
    if renames.is_taken_by_change(tree, source, path):
        is_emptied = is_output and not renames.moved_to(tree, source, path)
        return Seriousness.WARNING if is_emptied else Seriousness.ERROR
    is_short = bool(shortened(tree, path))
    if is_short and (path.wiki or not is_markdown(path.path)):
        return Seriousness.HARMLESS
    if wording.is_example():
        return Seriousness.EXPECTED
    fate = renames.fate(tree, source, path)
    is_moved = bool(fate and fate.now and not is_archived(fate.now))
    is_needed = fate and is_markdown(path.path) and not wording.is_output()
    if is_output and not is_moved and not (is_needed and not DATE.search(path.path)):
        return Seriousness.EXPECTED
    if _is_foreign(tree, source, path, wording):
        return (
            Seriousness.WARNING if fate and "/" in path.path.strip("./") else Seriousness.EXPECTED
        )
    if fate and "/" in path.path.strip("./"):
        is_sure = role is Role.INSTRUCTION or (
            is_markdown(path.path) and not DATE.search(path.path)
        )
        return Seriousness.ERROR if is_sure else Seriousness.HARMLESS
    is_sibling = fate and os.path.dirname(fate.was) == os.path.dirname(source)
    if is_sibling and role is Role.INSTRUCTION and _is_distinctive(path):
        return Seriousness.ERROR if not is_short or wording.is_pointer() else Seriousness.HARMLESS
    if is_short or is_output or _is_placeholder(path):
        return Seriousness.HARMLESS
    if role is Role.INSTRUCTION:
        seems_meant = _is_meant(tree, source, path, wording)
    else:
        seems_meant = wording.is_pointer() and _is_anchored(tree, source, path)
    return Seriousness.WARNING if seems_meant else Seriousness.HARMLESS


def _is_placeholder(reference: Reference) -> bool:
    return bool(_PLACEHOLDER.search(reference.path))


def _is_made_later(tree: Tree, reference: Reference, wording: Wording) -> bool:
    path = reference.path
    if path.endswith(("README.md", *ENTRY_NAMES)):
        return False
    if tree.has_layout and path.startswith("operations/"):
        return False
    is_record = path.startswith("memory/") and not (tree.has_layout and wording.is_pointer())
    return is_record or bool(_RUN_TIME.search(path)) or wording.is_output()


def _is_anchored(tree: Tree, source: str, reference: Reference) -> bool:
    """Whether its first folder is here, so that it is likely to be about this tree."""
    path = reference.path.removeprefix("./").lstrip("/")
    first, _, rest = path.partition("/")
    if not rest:
        return False
    if first == ".." or (tree.has_layout and path.startswith(_STORES)):
        return True
    if path.startswith(_SKILL_FOLDERS) and skill_of(tree, source) is not None:
        return True
    return bool(_anchored(tree, source, reference))


def _anchored(tree: Tree, source: str, reference: Reference) -> list[str]:
    """The readings whose first folder exists."""
    first = reference.path.removeprefix("./").lstrip("/").partition("/")[0]
    return [r.path for r in readings(source, reference) if tree.is_dir(join(r.base, first))]


def _is_foreign(tree: Tree, source: str, reference: Reference, wording: Wording) -> bool:
    """Whether it may be of another project, as paths in skills and workspaces often are."""
    path = reference.path
    if path.endswith("/SKILL.md") or (tree.has_layout and path.startswith(_STORES)):
        return False
    if is_sample(source) or wording.names_another_project():
        return True
    in_skill = skill_of(tree, source) is not None
    if in_skill and path.startswith(_SKILL_FOLDERS[0]):
        return False
    return (tree.is_workspace or in_skill) and wording.may_be_of_a_project()


def _is_distinctive(reference: Reference) -> bool:
    """Whether a name without a folder is other than one that any project might have."""
    is_plain = reference.kind != "bare" or is_markdown(reference.path)
    return is_plain and not _COMMON_NAME.fullmatch(reference.path)


def _is_meant(tree: Tree, source: str, reference: Reference, wording: Wording) -> bool:
    """Whether a path in an instruction, of which git knows nothing, seems meant for this tree."""
    path, is_quoted = reference.path, reference.kind != "bare"
    if reference.wiki:
        return tree.has_layout
    if DATE.search(path) and not wording.is_input():
        return False
    if _is_anchored(tree, source, reference):
        return path.endswith("/") or suffix_of(path) in SUFFIXES
    if not is_markdown(path):
        return source in ENTRY_NAMES and is_quoted and "/" in path and suffix_of(path) in SUFFIXES
    is_central = tree.has_layout or source in ENTRY_NAMES
    if "/" in path:
        return is_central or (is_quoted and wording.is_input())
    if not _is_distinctive(reference):
        return is_central and wording.is_pointer()
    return (is_central and is_quoted) or ((is_central or is_quoted) and wording.is_pointer())
