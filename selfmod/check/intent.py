"""Whether text that looks like a path, and names no file, was meant to name one of this tree."""

import re

from selfmod.check.references import SUFFIXES, Reference, suffix_of
from selfmod.check.resolve import readings
from selfmod.check.roles import DATE, ENTRY_NAMES, is_sample, skill_of
from selfmod.check.tree import Tree, is_markdown, join
from selfmod.check.wording import Wording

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


def is_literal(reference: Reference) -> bool:
    """By its form alone: not a glob, a variable, an address or a pair of words such as yes/no."""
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


def is_placeholder(reference: Reference) -> bool:
    return bool(_PLACEHOLDER.search(reference.path))


def is_made_later(tree: Tree, reference: Reference, wording: Wording) -> bool:
    path = reference.path
    if path.endswith(("README.md", *ENTRY_NAMES)):
        return False
    if tree.has_layout and path.startswith("operations/"):
        return False
    is_record = path.startswith("memory/") and not (tree.has_layout and wording.is_pointer())
    return is_record or bool(_RUN_TIME.search(path)) or wording.is_output()


def is_anchored(tree: Tree, source: str, reference: Reference) -> bool:
    """Its first folder is here, so it is likely to be about this tree."""
    path = reference.path.removeprefix("./").lstrip("/")
    first, _, rest = path.partition("/")
    if not rest:
        return False
    if first == ".." or (tree.has_layout and path.startswith(_STORES)):
        return True
    if path.startswith(_SKILL_FOLDERS) and skill_of(tree, source) is not None:
        return True
    return bool(anchored(tree, source, reference))


def anchored(tree: Tree, source: str, reference: Reference) -> list[str]:
    """The readings whose first folder exists."""
    first = reference.path.removeprefix("./").lstrip("/").partition("/")[0]
    return [r.path for r in readings(source, reference) if tree.is_dir(join(r.base, first))]


def is_foreign(tree: Tree, source: str, reference: Reference, wording: Wording) -> bool:
    """A workspace's instructions, and skills, often tell of work on other projects."""
    path = reference.path
    if path.endswith("/SKILL.md") or (tree.has_layout and path.startswith(_STORES)):
        return False
    if is_sample(source) or wording.names_another_project():
        return True
    in_skill = skill_of(tree, source) is not None
    if in_skill and path.startswith(_SKILL_FOLDERS[0]):
        return False
    return (tree.is_workspace or in_skill) and wording.may_be_of_a_project()


def is_distinctive(reference: Reference) -> bool:
    """Of a name without a folder: not one that any project might have."""
    is_plain = reference.kind != "bare" or is_markdown(reference.path)
    return is_plain and not _COMMON_NAME.fullmatch(reference.path)


def is_meant(tree: Tree, source: str, reference: Reference, wording: Wording) -> bool:
    """For a path in an instruction, when git knows nothing of it."""
    path, is_quoted = reference.path, reference.kind != "bare"
    if reference.wiki:
        return tree.has_layout
    if DATE.search(path) and not wording.is_input():
        return False
    if is_anchored(tree, source, reference):
        return path.endswith("/") or suffix_of(path) in SUFFIXES
    if not is_markdown(path):
        return source in ENTRY_NAMES and is_quoted and "/" in path and suffix_of(path) in SUFFIXES
    is_central = tree.has_layout or source in ENTRY_NAMES
    if "/" in path:
        return is_central or (is_quoted and wording.is_input())
    if not is_distinctive(reference):
        return is_central and wording.is_pointer()
    return (is_central and is_quoted) or ((is_central or is_quoted) and wording.is_pointer())
