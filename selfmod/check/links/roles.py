"""What a Markdown file is for, which decides how far its paths are taken at their word."""

import re
from enum import Enum

from selfmod.check.boot.sections import INJECTED
from selfmod.check.links.resolve import resolve
from selfmod.check.paths import folders_above
from selfmod.check.tree import Tree, is_markdown


class Role(Enum):
    """What a Markdown file is for."""

    INSTRUCTION = "instruction"  # an agent follows it
    JOURNAL = "journal"  # it tells of the past
    REPORT = "report"  # or a plan, draft or template: its paths are of another time or place
    OTHER = "other"


ENTRY_NAMES = {"AGENTS.md", "AGENT.md", "CLAUDE.md", "CLAUDE.local.md", "GEMINI.md", "SKILL.md"}
DATE = re.compile(
    r"(?<!\d)20\d\d(?:[-_/]?[01]\d[-_/]?[0-3]\d|-[01]\d(?!\d)|-W\d\d)"
    r"|(?i:(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[-_ ]?20\d\d)"
)
_AGENT_FOLDER = re.compile(
    r"(?:^|/)\.(?:agents?|claude|codex|cursor|gemini|windsurf|clinerules)/"
    r"|(?:^|/)\.github/(?:copilot-instructions\.md|instructions/|prompts/|agents/)"
)
_KEPT = re.compile(r"(?:^|[/_.-])(?:archived?|archives|backups?|trash|deprecated)[\d_.-]*/", re.I)
_JOURNAL = re.compile(r"(?i:change-?log|release[-_]?notes|journal\.)|(?:CHANGES|HISTORY|NEWS)\.")
_REPORT = re.compile(
    r"(?:^|/)[._]?(?:memory|memories|journals?|diary|logs?|learnings|history|transcripts|reports"
    r"|audits|drafts|outputs?|plans|te?mp|research|proposals|rfcs|adrs?)/"
    r"|(?:^|[/_.-])(?:log|audit|report|summary|plan|proposal|roadmap|archive|old|analysis|complete"
    r"|completion|postmortem|retrospective)(?:[_.-]v?\d+)*\.\w+$|^report[_-]",
    re.IGNORECASE,
)
_SAMPLE = re.compile(
    r"(?:^|[/_.-])(?:templates?|examples?|samples?|demos?|fixtures?|testdata|vendor|third.party)[/_.-]",
    re.IGNORECASE,
)


def role_of(tree: Tree, path: str) -> Role:
    return tree.derived(_role, path)


def _role(tree: Tree, path: str) -> Role:
    folder, _, name = path.rpartition("/")
    if DATE.search(path) or _JOURNAL.match(name):
        return Role.JOURNAL
    if tree.has_layout and path.startswith(("operations/", "docs/", "memory/README.md")):
        return Role.INSTRUCTION
    skill = skill_of(tree, path)
    if _KEPT.search(skill or path):
        return Role.JOURNAL
    if name in ENTRY_NAMES:
        return Role.INSTRUCTION
    if name != "README.md" and path.startswith("memory/"):
        return Role.JOURNAL
    if name in INJECTED and "SOUL.md" in tree.entries(folder):
        return Role.INSTRUCTION
    if name != "README.md" and _REPORT.search(path[len(skill or "") :]):
        return Role.REPORT
    if skill is not None or _AGENT_FOLDER.search(path):
        return Role.INSTRUCTION
    is_followed = (tree.has_layout and name == path) or path in tree.derived(_followed)
    return Role.INSTRUCTION if is_followed else Role.OTHER


def is_archived(path: str) -> bool:
    return bool(_KEPT.search(path))


def is_sample(path: str) -> bool:
    """Whether the file is written to be copied elsewhere, or was copied from elsewhere."""
    return bool(_SAMPLE.search(path))


def skill_of(tree: Tree, path: str) -> str | None:
    """The folder of the skill that holds the file."""
    return tree.derived(_skill_at, path.rpartition("/")[0])


def _skill_at(tree: Tree, folder: str) -> str | None:
    folders = folder, *folders_above(folder)
    return next((above for above in folders if "SKILL.md" in tree.entries(above)), None)


def tops(tree: Tree) -> list[str]:
    """The files at the root that an agent is given without being routed to them."""
    names = [name for name in tree.entries("") if name.endswith(".md")]
    return [n for n in names if n in ENTRY_NAMES or (tree.is_workspace and n[:-3].isupper())]


def _followed(tree: Tree) -> set[str]:
    """The files that a runtime loads, the `tops` that they lead to, and what any of those name.

    The top of a workspace is also where an agent leaves its plans and reports.
    """
    starts = set(tops(tree))
    unread = [top for top in starts if tree.has_layout or top in ENTRY_NAMES or top in INJECTED]
    followed = set(unread)
    while unread:
        if document := tree.document(unread.pop()):
            targets = (resolve(tree, document.path, named) for named in document.references)
            pages = {target.path for target in targets if target and is_markdown(target.path)}
            mentioned = {top for top in starts - followed if top in document.text}
            followed |= pages | mentioned
            unread += mentioned
    return followed
