"""What a Markdown file is for, which decides how far its paths are taken at their word."""

import re
from enum import Enum

from selfmod.check.resolve import resolve
from selfmod.check.tree import Tree, folders_above, is_markdown, join


class Role(Enum):
    INSTRUCTION = "instruction"  # an agent follows it
    JOURNAL = "journal"  # it tells of the past, or of plans
    SITE = "site"  # a generator resolves its links
    OTHER = "other"


ENTRY_NAMES = {"AGENTS.md", "AGENT.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "SKILL.md"}
_AGENT_FOLDER = re.compile(
    r"(?:^|/)\.(?:agents?|claude|codex|cursor|gemini|windsurf|clinerules)/"
    r"|(?:^|/)\.github/(?:copilot-instructions\.md|instructions/|prompts/|agents/)"
)
_DATED = re.compile(r"(?<!\d)20\d\d(?:[-_/]?[01]\d[-_/]?[0-3]\d|-[01]\d(?!\d)|-W\d\d)")
_RECORD = re.compile(
    r"(?:^|/)[._]?(?:memory|memories|journals?|diary|logs?|archived?|archives|backups?|reports"
    r"|learnings|history|sessions|transcripts|drafts|outputs?|plans|te?mp)/"
    r"|(?:^|[/_.-])(?:change-?log|changes|history|log|journal|archive|backup|release[-_]notes)"
    r"(?:\.[\w-]+)?\.\w+$",
    re.IGNORECASE,
)
_SITE_SETTINGS = re.compile(
    r"(?:mkdocs|_config|_quarto|navigation|hugo|zensical|book)\.(?:ya?ml|toml)|conf\.py|\.vitepress"
    r"|(?:docusaurus|astro)\.config\.\w+|(?:mint|docs)\.json|\.vuepress|_sidebar\.md|sidebars\.\w+"
)
_SITE_FOLDERS = {"docs", "doc", "content", "website", "site", "pages", "blog", "_posts"}
_NOT_OURS = re.compile(r"(?:^|/)(?:fixtures?|testdata|vendor|third[-_]party|\.github)/")


def role_of(tree: Tree, path: str) -> Role:
    is_entry = path.rpartition("/")[2] in ENTRY_NAMES
    in_operations = tree.has_layout and path.startswith("operations/")
    if _DATED.search(path) or (_RECORD.search(path) and not is_entry and not in_operations):
        return Role.JOURNAL
    if in_operations or is_entry or _AGENT_FOLDER.search(path) or skill_of(tree, path) is not None:
        return Role.INSTRUCTION
    if _is_of_site(tree, path):
        return Role.SITE
    if tree.is_workspace and ("/" not in path or (tree.has_layout and path.startswith("docs/"))):
        return Role.INSTRUCTION
    return Role.INSTRUCTION if path in tree.derived(_pointed_to) else Role.OTHER


def skill_of(tree: Tree, path: str) -> str | None:
    """The folder of the skill that holds the file."""
    return next((each for each in folders_above(path) if "SKILL.md" in tree.entries(each)), None)


def _is_of_site(tree: Tree, path: str) -> bool:
    if path.endswith(".mdx"):
        return True
    homes = [each for each in folders_above(path) if each.rpartition("/")[2] in _SITE_FOLDERS]
    near = {place for home in homes for place in (home, home.rpartition("/")[0])}
    if tree.derived(_root_is_site):
        return True
    return any(_has_settings(tree, folder) for folder in near)


def _root_is_site(tree: Tree) -> bool:
    return _has_settings(tree, "") and _SITE_FOLDERS.isdisjoint(tree.entries(""))


def _has_settings(tree: Tree, folder: str) -> bool:
    known = tree.derived(_folders_with_settings)
    if folder not in known:
        known[folder] = any(map(_SITE_SETTINGS.fullmatch, tree.entries(folder)))
    return known[folder]


def _folders_with_settings(tree: Tree) -> dict[str, bool]:
    return {}


def _pointed_to(tree: Tree) -> set[str]:
    """What the root's instructions point to, and the neighbours that those point to."""
    tops = [name for name in tree.entries("") if name in ENTRY_NAMES]
    if tree.is_workspace:
        tops = [name for name in tree.entries("") if name.endswith(".md") and name[:-3].isupper()]
    first = {target for top in tops for target in _targets(tree, top)}
    return first


def _targets(tree: Tree, path: str) -> list[str]:
    document = tree.document(path)
    found = (resolve(tree, path, each) for each in document.references) if document else ()
    return [each.path for each in found if each and is_markdown(each.path)]
