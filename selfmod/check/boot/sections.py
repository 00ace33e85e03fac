"""The parts of AGENTS.md that are about the start of a session, and the steps in them.

The outline decides what belongs: a section runs through its sub-headings, labels and nested lists,
and what a heading or a label says holds for all below it.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from selfmod.check.boot import clauses
from selfmod.check.boot.clauses import MAIN_SESSION, READS, START, Timing
from selfmod.check.boot.days import DAILY_NOTES, TODAYS_MEMORY, NoteDays, days_in
from selfmod.check.markdown.document import Document
from selfmod.check.markdown.outline import OutlineBlock, outline
from selfmod.check.paths import TODAY, without_paths

_FAMILIAR = {"SOUL.md", "USER.md", "IDENTITY.md", "MEMORY.md", TODAYS_MEMORY}
_FAMILIAR |= {"operations/MEMORY.md", "operations/README.md"}
INJECTED = (
    "SOUL.md",
    "IDENTITY.md",
    "USER.md",
    "TOOLS.md",
    "HEARTBEAT.md",
    "BOOTSTRAP.md",
    "MEMORY.md",
)
_BY_THE_RUNTIME = re.compile(
    r"(?i)runtime[- ]provided|\binject(?:ed|s)\b|\b(?:already|auto(?:matically)?)[- ]loaded"
)
_COMMAND = re.compile(r"(?i)\.(?:sh|py|[cm]?js|ts)\b|\b(?:run|execute) `")


@dataclass(frozen=True)
class BootStep:
    """A file that the boot order names, and the line of AGENTS.md that names it."""

    path: str
    line: int
    optional: bool = False
    days: NoteDays = field(default_factory=NoteDays)  # for a path with the date in it


@dataclass
class WrittenBoot:
    """What AGENTS.md, or one section of it, says of the start of a session."""

    steps: list[BootStep] = field(default_factory=list)
    deferred: set[str] = field(default_factory=set)  # the paths that are read on demand
    untaken: list[int] = field(default_factory=list)  # the lines of steps that do something else
    is_complete: bool = False  # it gives an order, and does not only mention a file in passing

    @property
    def familiar(self) -> int:
        """How many of the usual boot files it loads."""
        return len(_FAMILIAR & {step.path for step in self.steps})


def injected(line: int) -> list[BootStep]:
    """What OpenClaw gives a main session without being asked."""
    paths = *INJECTED, *DAILY_NOTES
    return [BootStep(path, line, True, NoteDays((0, 1))) for path in paths]


def read_boot(document: Document) -> WrittenBoot:
    """The boot that a document gives, from all its sections about the start of a session.

    The section with the most of the usual files is the main one. The others may only speak of the
    boot, so they count where they say "read", and add only what is new.
    """
    root = outline(document)
    found = {section: _read(section, _is_titled(section)) for section in _sections(root)}
    if not any(boot.familiar for boot in found.values()):
        untitled = {block: _read(block, True) for block in _sequences(root)}
        found |= {block: boot for block, boot in untitled.items() if boot.familiar > 1}
    whole = WrittenBoot()
    ranks = {section: (boot.familiar, len(boot.steps)) for section, boot in found.items()}
    main = max(ranks, key=ranks.__getitem__, default=None)
    for section in sorted(found, key=lambda section: section.line):
        boot = found[section] if section is main else _read(section, False)
        whole.is_complete |= boot.familiar > 1 or bool(boot.steps and _is_titled(section))
        known = {(step.path, step.days) for step in whole.steps if not step.optional}
        whole.steps += [step for step in boot.steps if (step.path, step.days) not in known]
        whole.deferred |= boot.deferred
        whole.untaken += boot.untaken
    return whole


def _sections(parent: OutlineBlock) -> Iterator[OutlineBlock]:
    """The outermost blocks that are about the start of a session."""
    for block in parent.children:
        words, is_heading = without_paths(block.text), block.kind == "heading"
        if is_heading and clauses.is_for_another_occasion(words):
            continue
        within = list(_sections(block))
        is_about = START.search(words) or (is_heading and MAIN_SESSION.search(words))
        is_title = block.depth == 1 and not any(child.kind != "heading" for child in block.children)
        yield from [block] if is_about and not (is_title and within) else within


def _is_titled(section: OutlineBlock) -> bool:
    """Whether what is listed below it is the boot: its last sentence is about the start."""
    return bool(section.children and START.search(_last_sentence(section)))


def _sequences(root: OutlineBlock) -> Iterator[OutlineBlock]:
    """The lists in which every item is numbered or reads something."""
    for block in root.walk():
        items = [child for child in block.children if child.kind == "item"]
        if items and all(item.is_numbered or READS.search(item.text) for item in items):
            yield replace(block, children=items)


def _read(section: OutlineBlock, is_listed: bool) -> WrittenBoot:
    boot = WrittenBoot()
    _add(boot, section, "now", is_listed)
    return boot


def _add(boot: WrittenBoot, block: OutlineBlock, above: Timing, is_listed: bool) -> None:
    """Adds a block and all below it. Where `is_listed`, any item is a step, whatever its verb."""
    before = len(boot.steps), len(boot.untaken)
    is_step = is_listed and block.kind == "item"
    timings = _add_own_steps(boot, block, above, is_step)
    below = _add_children(boot, block, above, is_listed, bool(timings))
    did_nothing = before == (len(boot.steps), len(boot.untaken))
    is_order = block.is_numbered and not clauses.FORBIDS.match(block.text.strip("* "))
    is_other_work = (is_order and did_nothing) or _COMMAND.search(block.text)
    if is_step and is_other_work and {below, *timings} == {"now"}:
        boot.untaken.append(block.line)


def _add_children(
    boot: WrittenBoot, block: OutlineBlock, timing: Timing, is_listed: bool, reads: bool
) -> Timing:
    """Adds what is below a block, and returns when that is read."""
    label = _last_sentence(block) if block.introduces and block.children else ""
    first = len(boot.steps)
    if timing == "now" and not reads:
        timing = clauses.timing_below(label)
    # Below a step that reads a file come remarks on it, unless it ends in a colon.
    lists_steps = not reads or label.rstrip("* ").endswith(":")
    for child in (child for child in block.children if child.kind != "heading"):
        _add(boot, child, timing, is_listed and lists_steps and not clauses.is_other_work(label))
    # Sub-headings that come after steps may be about other matters.
    comes_after_steps = bool(boot.steps)
    for child in (child for child in block.children if child.kind == "heading"):
        says_so = READS.search(child.text) or MAIN_SESSION.search(child.text)
        _add(boot, child, timing, is_listed and bool(says_so or not comes_after_steps))
    if clauses.OPTIONAL.search(label):
        boot.steps[first:] = [replace(step, optional=True) for step in boot.steps[first:]]
    return timing


def _add_own_steps(
    boot: WrittenBoot, block: OutlineBlock, above: Timing, is_listed: bool
) -> set[Timing]:
    """Adds the files that the block's own text reads, and returns when they are read."""
    words, timings = without_paths(block.text), set[Timing]()
    if above == "now" and not boot.steps and _BY_THE_RUNTIME.search(words):
        boot.steps += injected(block.line)
        is_listed = True  # it may go on to say which files those are
    is_optional = bool(clauses.OPTIONAL.search(words))
    for clause in clauses.reading_clauses(block.text, is_listed):
        timings.add(timing := clause.timing if above == "now" else above)
        for path in dict.fromkeys(map(_plain, clause.paths)):
            if timing == "on demand":
                boot.deferred.add(path)
            elif timing == "now":
                days = days_in(block.text) if TODAY in path else NoteDays()
                boot.steps.append(BootStep(path, block.line, is_optional, days))
    boot.deferred.update(map(_plain, clauses.kept_out(block.text)))
    return timings


def _last_sentence(block: OutlineBlock) -> str:
    return re.split(r"(?<=[a-z)][.!?]) ", without_paths(block.text))[-1]


def _plain(path: str) -> str:
    path = posixpath.normpath(path)
    return TODAYS_MEMORY if path in (f"{TODAYS_MEMORY}.md", f"{TODAYS_MEMORY}/*") else path
