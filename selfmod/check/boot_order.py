"""Reading the boot order: the files that AGENTS.md has loaded at the start."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date

from selfmod.check.markdown.document import Document
from selfmod.check.paths import TODAY, covers, dated, escapes, is_pattern, paths_in
from selfmod.check.tree import Tree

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
_IMPORT_HOPS = 4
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
    """A file that the boot order names, and the line of AGENTS.md that names it."""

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
    """The boot order as it is written, with any repeats. Empty where AGENTS.md gives none."""
    return tree.derived(_read_steps)


def declared(tree: Tree) -> list[str]:
    """The boot paths that are not today's memory, existing or not."""
    return [path for path in _order(tree) if not is_pattern(path)]


def boot_files(tree: Tree, today: date) -> list[str]:
    """The boot files that exist, in load order, without AGENTS.md."""
    files: list[str] = []
    for path in _order(tree):
        if is_pattern(path) or tree.is_dir(path):
            files += _expanded(tree, path, today)
        elif tree.exists(path):
            files.append(path)
    return list(dict.fromkeys(files))


def imports(tree: Tree, path: str) -> list[str]:
    """The file, and those that its `@path` lines bring in."""
    loaded, newest = {path: None}, [path]
    for _ in range(_IMPORT_HOPS):
        targets = [target for source in newest for target in _imported(tree, source)]
        newest = [target for target in dict.fromkeys(targets) if target not in loaded]
        loaded |= dict.fromkeys(newest)
    return list(loaded)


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


def _imported(tree: Tree, path: str) -> Iterator[str]:
    document = tree.document(path)
    for reference in document.references if document else ():
        if reference.kind == "import":
            joined = posixpath.join(posixpath.dirname(path), reference.written.removeprefix("@"))
            target = posixpath.normpath(joined)
            if not escapes(target) and tree.exists(target) and not tree.is_dir(target):
                yield target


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
    """Whether it is a bullet under a step that neither loads nor is introduced by the step."""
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
