"""What AGENTS.md has loaded at the start, and the rules `boot-sequence` and `context-budget`."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from itertools import pairwise

from selfmod.check.findings import Finding, Severity
from selfmod.check.links.resolve import (
    TODAY,
    covers,
    dated,
    escapes,
    is_ignored,
    is_pattern,
    paths_in,
)
from selfmod.check.links.roles import ENTRY_NAMES, Role, role_of
from selfmod.check.markdown.document import Document
from selfmod.check.tree import Tree

# PART: The order in which AGENTS.md has files loaded at the start.

LOADER = "AGENTS.md"
TODAYS_MEMORY = f"memory/{TODAY}"
STANDARD = (
    "SOUL.md",
    "USER.md",
    "IDENTITY.md",
    "operations/MEMORY.md",
    TODAYS_MEMORY,
    "operations/README.md",
)
_CUE = re.compile(
    r"\bboot|\bstart-?up\b|\binit(?:iali[sz]ation)?\b|\b(?:load|read)(?:ing)? order"
    r"|\b(?:every|each|new) (?:new )?session|session (?:start|begin)|\bwak(?:e|ing)\b"
    r"|\b(?:on|at)(?: the| every)? start|before (?:doing )?anything"
    r"|[启啟][动動]|每次(?:会话|對話|对话| ?session)",
    re.IGNORECASE,
)
_ITEM = re.compile(r"\s*(?:[-*+]\s+(?:\[.\]\s+)?|(?:step )?\d+[.):]\s+|\|)", re.IGNORECASE)
_LOADS = re.compile(r"\b(?:read|load|open)s?\b|[读讀]|[载載]入|加[载載]", re.IGNORECASE)
_OTHER_WORK = re.compile(
    r"\b(?:never|not|don't|run|write|append|update|create|delete|save|log|see|edit)\b",
    re.IGNORECASE,
)
_LATER = re.compile(r"on[ -]demand|(?:as|when|if) (?:needed|relevant|required)", re.IGNORECASE)
_OPTIONAL = re.compile(
    r"\b(?:if|when|only|unless|optional(?:ly)?|may not exist|where present|create it)\b"
    r"|如果|若|如有",
    re.IGNORECASE,
)
_TODAY_IN_WORDS = re.compile(
    r"today['\u2019]s (?:\w+ )?(?:memory|notes?|journal|log|folder)", re.IGNORECASE
)
_ASIDE = re.compile(r"(?<!\])\((?!date)[^()]*\)")
_REMARK = re.compile(r"\s(?:[-\u2013#]|--)\s|\u2014|(?<!\d)\.\s(?!Then)")


@dataclass(frozen=True)
class BootStep:
    path: str
    line: int
    optional: bool = False


@dataclass
class _BootPassage:
    """A list, table, fenced block or paragraph, which may be the boot order."""

    cued: bool
    listed: bool
    lines: list[tuple[int, str]] = field(default_factory=list)


def steps(tree: Tree) -> list[BootStep]:
    """As written, with any repeats. Empty where AGENTS.md gives no order."""
    return tree.derived(_read_steps)


def _read_steps(tree: Tree) -> list[BootStep]:
    document = tree.document(LOADER) if tree.exists(LOADER) else None
    best: list[BootStep] = []
    highest = 0
    for passage in _passages(document) if document else ():
        found = [step for line, text in passage.lines for step in _steps(line, text, passage)]
        familiar = len({step.path for step in found} & {*STANDARD, "MEMORY.md"})
        ordered = all(_LOADS.search(text) or text[:1].isdigit() for _, text in passage.lines)
        if found and (passage.cued or (familiar > 1 and ordered)):
            score = 1 + familiar + passage.listed + 2 * passage.cued
            best, highest = (found, score) if score > highest else (best, highest)
    return best


def declared(tree: Tree) -> list[str]:
    """The boot paths that are not today's memory, existing or not."""
    return [path for path in _order(tree) if not is_pattern(path)]


def boot_files(tree: Tree, today: date) -> list[str]:
    """The files that exist, in load order, without AGENTS.md."""
    files: list[str] = []
    for path in _order(tree):
        if is_pattern(path) or tree.is_dir(path):
            files += _expanded(tree, path, today)
        elif tree.exists(path):
            files.append(path)
    return list(dict.fromkeys(files))


def _order(tree: Tree) -> list[str]:
    paths = [step.path for step in steps(tree)] or STANDARD
    return [path for path in dict.fromkeys(paths) if path != LOADER and not escapes(path)]


def _expanded(tree: Tree, pattern: str, today: date) -> list[str]:
    if pattern == TODAYS_MEMORY:
        flat = f"memory/{today}.md"
        files = [flat] * tree.exists(flat) + list(tree.files_under(f"memory/{today}"))
    elif is_pattern(pattern):
        folder = posixpath.dirname(re.split(r"[*?{<]", pattern.replace(TODAY, str(today)))[0])
        near = tree.files_under(folder) if folder else ()
        files = [path for path in near if covers([pattern], path, today)]
    else:
        files = [f"{pattern}/README.md"] * tree.exists(f"{pattern}/README.md")
    return [path for path in files if "/." not in path and tree.document(path)]


def _passages(document: Document) -> Iterator[_BootPassage]:
    passage = _BootPassage(False, False)
    heading_cued = lead_cued = fenced = False
    text = re.sub(r"(?s)<!--.*?(?:-->|\Z)", lambda note: "\n" * note[0].count("\n"), document.text)
    for number, line in enumerate(text.split("\n"), 1):
        if line.lstrip().startswith(("```", "~~~")):
            fenced = not fenced
        elif not line.strip():
            if not passage.listed and passage.lines:
                yield passage
                passage = _BootPassage(False, False)
        elif line.startswith("#") and not fenced:
            yield passage
            passage = _BootPassage(False, False)
            heading_cued, lead_cued = bool(_CUE.search(line)), False
        elif passage.listed and line[0].isspace() and not fenced and not _ITEM.match(line):
            start, before = passage.lines[-1]
            passage.lines[-1] = (start, f"{before} {line.strip()}"[:1000])
        elif fenced or not _is_remark(line, passage):
            listed = fenced or bool(_ITEM.match(line))
            if listed != passage.listed or not passage.lines:
                yield passage
                passage = _BootPassage(heading_cued or (listed and lead_cued), listed)
                lead_cued = False
            if not listed and _CUE.search(line):
                lead_cued = passage.cued = True
            passage.lines.append((number, line.strip()[:1000]))
    yield passage


def _is_remark(line: str, passage: _BootPassage) -> bool:
    """A bullet under a step is a step too only if it loads, or the step introduces it."""
    nested = passage.listed and bool(passage.lines) and re.match(r"\s{2,}[-*+] ", line)
    if not nested or _LOADS.search(line):
        return False
    above = passage.lines[-1][1]
    return above[0].isdigit() and not above.rstrip("*").endswith(":")


def _steps(line: int, text: str, passage: _BootPassage) -> list[BootStep]:
    spelled_out = any(path.startswith("memory/") and path != "memory/" for path in paths_in(text))
    said = text if spelled_out else _TODAY_IN_WORDS.sub(f" {TODAYS_MEMORY} ", text)
    item = _ITEM.match(said)
    clauses = _REMARK.split(_ASIDE.sub(" ", said[item.end() :] if item else said))
    first = next((at for at, clause in enumerate(clauses) if paths_in(clause)), None)
    if first is None or _LATER.search(text):
        return []
    paths = paths_in(clauses[first])
    start = dated(clauses[first]).find(paths[0].split()[0])
    lead = " ".join([*clauses[:first], dated(clauses[first])[: max(start, 0)]])
    alone = len(re.findall(r"[^\W\d]+", lead)) <= 3
    if passage.listed:
        loads = _LOADS.search(lead) or alone
    else:
        loads = (_LOADS.search(lead) or (alone and line > passage.lines[0][0])) and any(
            path in STANDARD for path in paths
        )
    if not loads or _OTHER_WORK.search(re.split(r"[,:]", lead)[-1]):
        return []
    paths += [
        path for rest in clauses[first + 1 :] for path in paths_in(rest) if _joins(path, rest)
    ]
    daily = "today" in text.lower()
    optional = bool(_OPTIONAL.search(text))
    named = dict.fromkeys(_plain(path, daily) for path in paths)
    return [BootStep(path, line, optional) for path in named]


def _joins(path: str, remark: str) -> bool:
    return path in STANDARD and bool(re.search(rf"(?:and|then|\+) [`*\[]*{path}", remark))


def _plain(path: str, daily: bool) -> str:
    path = posixpath.normpath(path)
    whole_day = path in (f"{TODAYS_MEMORY}.md", f"{TODAYS_MEMORY}/*") or (
        daily and path == "memory"
    )
    return TODAYS_MEMORY if whole_day else path


# PART: The rule `boot-sequence`.

_RANKS = dict(zip(STANDARD, (1, 2, 2, 3, 4, 5), strict=True))
_TEMPLATES = (
    "{path}.example", "{path}.template", "{path}.sample", "{stem}.example.md",
    "{stem}.template.md", "templates/{path}", "template/{path}", "examples/{path}",
)  # fmt: skip


def sequence_findings(tree: Tree) -> Iterator[Finding]:
    sequence = steps(tree)
    first: dict[str, BootStep] = {}
    for step in sequence:
        if step.path not in first:
            first[step.path] = step
            yield from _loaded(tree, step)
        elif not step.optional:
            yield _sequence_finding(
                step, f"`{step.path}` is loaded twice.", "Remove one of the two steps."
            )
    if not tree.has_layout:
        return
    usual = ", ".join(STANDARD)
    if not tree.exists(LOADER):
        cure = f"Create it, with a numbered list of the files to read at the start: {usual}."
        yield _sequence_finding(BootStep("", 1), f"There is no {LOADER}.", cure, "error")
    elif not sequence:
        cure = f'Under a heading "Boot order", list the files to read at the start: {usual}.'
        yield _sequence_finding(BootStep("", 1), f"{LOADER} gives no boot order.", cure)
    else:
        yield from _order_findings(tree, list(first.values()))


def _loaded(tree: Tree, step: BootStep) -> Iterator[Finding]:
    path = step.path
    if escapes(path):
        if tree.has_layout:
            cause = f"The boot file `{path}` is outside the workspace, and is not loaded."
            yield _sequence_finding(step, cause, "Move it inside, or remove the step.")
    elif is_pattern(path) or step.optional or tree.is_dir(path):
        return
    elif not tree.exists(path):
        if not _made_later(tree, path):
            cure = 'Create it, correct the path, or add "if it exists" to the step.'
            yield _sequence_finding(step, f"The boot file `{path}` does not exist.", cure, "error")
    elif document := tree.document(path):
        cure = "Write its content, or remove its step from the boot order."
        bare = all(line.startswith("#") for _, line in document.prose)
        if not document.text.strip():
            yield _sequence_finding(step, f"The boot file `{path}` is empty.", cure, "error")
        elif tree.has_layout and bare and "```" not in document.text and not document.front_matter:
            yield _sequence_finding(
                step, f"The boot file `{path}` has only headings or comments.", cure
            )


def _made_later(tree: Tree, path: str) -> bool:
    stem = posixpath.splitext(path)[0]
    templated = any(tree.exists(each.format(path=path, stem=stem)) for each in _TEMPLATES)
    state = path.startswith("memory/") or not path.endswith(".md")
    return is_ignored(tree, path) or (not tree.has_layout and (templated or state))


def _order_findings(tree: Tree, steps: list[BootStep]) -> Iterator[Finding]:
    ranked = [step for step in steps if step.path in _RANKS]
    for before, after in pairwise(ranked):
        if _RANKS[before.path] > _RANKS[after.path]:
            cause = f"`{before.path}` is loaded before `{after.path}`, which it builds on."
            yield _sequence_finding(
                before, cause, f"Load them in this order: {', '.join(STANDARD)}."
            )
    loaded = {step.path for step in steps}
    for path in STANDARD:
        if path not in loaded and path != TODAYS_MEMORY and tree.exists(path):
            yield _sequence_finding(
                steps[0], f"The boot order leaves out `{path}`.", "Add a step to read it."
            )


def _sequence_finding(
    step: BootStep, cause: str, cure: str, severity: Severity = "warning"
) -> Finding:
    return Finding(LOADER, step.line, "boot-sequence", severity, cause, cure)


# PART: The rule `context-budget`. The limits are the defaults of the tools that load these files.

BOOT_CHARACTERS = 60_000
BOOT_FILE_CHARACTERS = 20_000
AGENTS_BYTES = 32 * 1024
CLAUDE_LINES = 200
SKILL_LINES = 500
_IMPORT_HOPS = 4
_SHORTEN = "Move what is not always needed to files that are read on demand"


def budget_findings(tree: Tree, paths: Iterable[str]) -> Iterator[Finding]:
    if tree.has_layout or steps(tree):
        yield from _boot(tree)
    for path in paths:
        name = posixpath.basename(path)
        if name not in ENTRY_NAMES or role_of(tree, path) is Role.JOURNAL:
            continue
        if name == "AGENTS.md":
            yield from _agents(tree, path)
        elif name in ("CLAUDE.md", "CLAUDE.local.md"):
            yield from _claude(tree, path)
        elif name == "SKILL.md" and (lines := _lines(tree, path)) > SKILL_LINES:
            cause = f"The skill is over {SKILL_LINES} lines, the most that its format advises."
            yield _budget_finding(path, cause, f"{_SHORTEN}: it has {lines:,}.")


def imports(tree: Tree, path: str) -> list[str]:
    """The file, and those that its `@path` lines bring in."""
    loaded, newest = {path: None}, [path]
    for _ in range(_IMPORT_HOPS):
        targets = [target for source in newest for target in _imported(tree, source)]
        newest = [target for target in dict.fromkeys(targets) if target not in loaded]
        loaded |= dict.fromkeys(newest)
    return list(loaded)


def _imported(tree: Tree, path: str) -> Iterator[str]:
    document = tree.document(path)
    for reference in document.references if document else ():
        if reference.kind == "import":
            joined = posixpath.join(posixpath.dirname(path), reference.written.removeprefix("@"))
            target = posixpath.normpath(joined)
            if not escapes(target) and tree.exists(target) and not tree.is_dir(target):
                yield target


def _boot(tree: Tree) -> Iterator[Finding]:
    paths = [LOADER] * tree.exists(LOADER) + boot_files(tree, date.today())
    sizes = {path: _characters(tree, path) for path in paths}
    if (total := sum(sizes.values())) > BOOT_CHARACTERS:
        cause = f"The files loaded at the start are over {BOOT_CHARACTERS:,} characters in all."
        yield _budget_finding(
            LOADER, cause, f"{_SHORTEN}: they have {total:,} ({_largest(sizes)})."
        )
    for path, size in sizes.items():
        if size > BOOT_FILE_CHARACTERS:
            cause = (
                f"This is loaded at every start, and is over {BOOT_FILE_CHARACTERS:,} characters."
            )
            yield _budget_finding(path, cause, f"{_SHORTEN}: it has {size:,}.")


def _agents(tree: Tree, path: str) -> Iterator[Finding]:
    parts = path.split("/")
    chain = ["/".join([*parts[:depth], "AGENTS.md"]) for depth in range(len(parts))]
    sizes = {each: len(tree.content(each) or b"") for each in chain if tree.exists(each)}
    total = sum(sizes.values())
    if total > AGENTS_BYTES >= total - sizes.get(path, 0):
        subject = "With the AGENTS.md files above it, this" if len(sizes) > 1 else "This"
        cause = f"{subject} is over 32 KiB, where Codex by default stops reading."
        yield _budget_finding(path, cause, f"{_SHORTEN}: there are {total:,} bytes.")


def _claude(tree: Tree, path: str) -> Iterator[Finding]:
    sizes = {each: _lines(tree, each) for each in imports(tree, path)}
    if (total := sum(sizes.values())) > CLAUDE_LINES:
        subject = "With its imports, this" if len(sizes) > 1 else "This"
        detail = f" ({_largest(sizes)})" if len(sizes) > 1 else ""
        cause = f"{subject} is over {CLAUDE_LINES} lines, the most that Claude Code advises."
        yield _budget_finding(path, cause, f"{_SHORTEN}: it has {total:,}{detail}.")


def _characters(tree: Tree, path: str) -> int:
    document = tree.document(path)
    return len(document.text) if document else 0


def _lines(tree: Tree, path: str) -> int:
    document = tree.document(path)
    return document.text.rstrip("\n").count("\n") + 1 if document else 0


def _largest(sizes: dict[str, int]) -> str:
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:5]
    return ", ".join(f"{path} {sizes[path]:,}" for path in largest)


def _budget_finding(path: str, cause: str, cure: str) -> Finding:
    return Finding(path, 1, "context-budget", "warning", cause, cure)
