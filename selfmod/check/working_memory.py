"""The working memory of an OpenClaw workspace: the files in which its model keeps notes and state.

They are told from instructions by their names and by what AGENTS.md says of them, and never by
their own text. So only a change to instructions can add one.
"""

import posixpath
import re
from collections.abc import Iterator
from datetime import date

from selfmod.check import boot_order
from selfmod.check.calls import is_script
from selfmod.check.markdown.outline import outline
from selfmod.check.paths import TODAY, covers, dated, escapes, paths_in, without_paths
from selfmod.check.tree import Tree
from selfmod.text import folded

_STATE_NAME = re.compile(
    r"(?:^|[\W_])(?:memory|state|status|to-?do|task|backlog|inbox|now|note|log|journal|progress"
    r"|scratch|scratchpad|buffer|handoff|learning|lesson|decision|tracker)s?(?:$|[\W_])"
)
_INSTRUCTION_NAME = re.compile(
    r"(?:^|/)(?:agents?|claude|gemini|soul|identity|user|tools|heartbeat|boot|bootstrap|readme)\.md$"
    r"|(?:^|[\W_])(?:skill|script|hook|operation|cron|command|rule|policy|policie|protocol|prompt"
    r"|playbook|runbook|instruction|directive|guide|guideline|template|workflow|security|config"
    r"|system|convention|principle|persona|spec|sop)s?(?:$|[\W_])"
)
_PROSE, _RECORDS = (".md", ".txt"), (".jsonl", ".csv", ".log")
_SETTINGS = ".json", ".yaml", ".yml"  # which may also be state
_WRITE = (
    r"(?:\b(?:write|update|append|add|log|record|save|store|track|keep|maintain|capture|put)\b"
    r"|更新|[写寫]入|[记記][录錄])"
)
# The words before a path in "update X and Y" or "log errors to X", and after it in "X: update it".
_BEFORE_TARGET = re.compile(
    rf"(?i){_WRITE}(?:[^,;]*(?:(?<!\bas)(?<!ed) (?:to|in|into|under)\b|[\u2192到]))?"
    r"(?:\W|\b(?:and|or|the|both)\b)*$"
)
_AFTER_TARGET = re.compile(rf"(?i)\W*[-:|\u2014](?:[^;]*;)?\W*{_WRITE} ")
_OBEYS = re.compile(r"(?i)\b(?:follow(?!.up)|obey|read-only|immutable)\b|\brules? (?:in|to|for)\b")
_FORBIDS = re.compile(
    r"(?i)\b(?:never|not|don't) (?:\w+ ){0,3}(?:edit|modify|change|touch|update|write(?! over))\b"
)


def applies(tree: Tree) -> bool:
    """Whether the tree keeps its memory as OpenClaw does, and not in the layout's stores."""
    return (tree.is_workspace or tree.exists("MEMORY.md")) and not tree.has_layout


def holds(tree: Tree, path: str) -> bool:
    """Whether a file, which need not exist, is working memory."""
    key = folded(path)
    if not applies(tree) or key in tree.derived(_instructions):
        return False
    is_hidden = "/." in f"/{key}"
    if path.startswith("memory/"):
        is_loaded_by_name = _name(path) in ("agents.md", "claude.md", "skill.md")
        return not (is_hidden or is_loaded_by_name or is_script(key))
    if _INSTRUCTION_NAME.search(key):
        return False
    is_state = bool(_STATE_NAME.search(key))
    if not key.endswith(_PROSE if is_hidden else _PROSE + _RECORDS + _SETTINGS * is_state):
        return False
    # A file that every session starts with steers the model, and other tools read hidden ones.
    if not is_state and (is_hidden or key in tree.derived(_booted)):
        return False
    return path == "MEMORY.md" or covers(tree.derived(_named), path, date.today())


def _named(tree: Tree) -> list[str]:
    """The paths that AGENTS.md has written, and those with a name for state that it mentions."""
    return [
        path.replace(TODAY, "*")
        for sentence in _sentences(tree)
        for path in paths_in(sentence)
        if not escapes(path) and not path.startswith(("*", "{", "<"))
        if _is_written(path, sentence) or _STATE_NAME.search(_name(path))
    ]


def _name(path: str) -> str:
    return folded(posixpath.basename(path.rstrip("/")))


def _is_written(path: str, sentence: str) -> bool:
    """Whether the sentence has something written to this path."""
    before, _, after = sentence.partition(path)
    words = without_paths(before.rstrip("`*[./"))
    return bool(_BEFORE_TARGET.search(words[-200:]) or _AFTER_TARGET.match(after))


def _instructions(tree: Tree) -> set[str]:
    """The files that are to be followed or left alone, wherever they are."""
    crontab = tree.document("operations/crontab")
    paths = paths_in(crontab.text) if crontab else []
    for sentence in _sentences(tree):
        if _OBEYS.search(words := without_paths(sentence)) or _FORBIDS.search(words):
            paths += [path for path in paths_in(sentence) if not _is_own_memory(path)]
    # Being in memory/ does not make a record of the rules that every session starts with.
    paths += [
        path
        for path in boot_order.declared(tree)
        if _INSTRUCTION_NAME.search(_name(path)) and not _STATE_NAME.search(_name(path))
    ]
    # An instruction file may be a link, and what it leads to is then no less an instruction.
    links = [name for name in tree.entries("") if _INSTRUCTION_NAME.search(folded(name))]
    links += [
        path
        for path in boot_order.declared(tree)
        if tree.disk.real(path) != path and not _STATE_NAME.search(folded(path))
    ]
    return {folded(tree.disk.real(path) or path) for path in (*paths, *links)}


def _is_own_memory(path: str) -> bool:
    return path == "MEMORY.md" or path.startswith("memory/")


def _booted(tree: Tree) -> set[str]:
    files = *boot_order.declared(tree), *boot_order.boot_files(tree, date.today())
    return {folded(tree.disk.real(path) or path) for path in files}


def _sentences(tree: Tree) -> Iterator[str]:
    document = tree.document(boot_order.LOADER)
    for block in outline(document).walk() if document else ():
        yield from re.split(r"(?<=[.!?]) (?=[A-Z*])|; (?=[^;]*`)", dated(block.text))
