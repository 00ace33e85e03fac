"""Every rule of `selfmod check`: its name, what it requires, and the functions that check it.

To add a rule, write a function that yields a `Violation` for each fault (`stores.flat_files` is a
short one), and add a row at the end of `RULES`. It then runs in `check`, on each change that a turn
makes, and can be silenced, accepted in a baseline and reported as SARIF. `CheckScope` says what a
rule must cover when it is given only a change. Describe the rule in docs/check.md, and put any
repair for `--fix` in `check.fixes.fix`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from selfmod.check.rules import (
    boot,
    contracts,
    contradictions,
    copies,
    cron,
    reach,
    references,
    routing,
    stores,
)
from selfmod.check.rules.scope import CheckScope, Comparison, Prose, Violation


@dataclass(frozen=True)
class Rule:
    """A rule has one or more of the three kinds of check. Its name is public, and never changes."""

    name: str
    summary: str
    of_tree: Callable[[CheckScope], Iterable[Violation]] | None = None  # called once
    of_prose: Callable[[Prose], Iterable[Violation]] | None = None  # for each instruction file
    across_files: Callable[[CheckScope], Comparison] | None = None
    needs_layout: bool = False  # it applies only to a workspace with the three stores


# The first ten are the invariants of a workspace. SARIF gives a rule by its place here.
RULES = (
    Rule(
        "boot-sequence",
        "Every file that AGENTS.md loads at the start exists and is not empty.",
        of_tree=boot.sequence,
    ),
    Rule(
        "readme-routing",
        "Every folder of operations/ has a README.md with routes and update hooks.",
        of_tree=routing.readmes,
        needs_layout=True,
    ),
    Rule(
        "store-separation",
        "Instructions live in operations/, reference in docs/, records in memory/.",
        of_tree=stores.misplaced,
        of_prose=stores.reference_table,
        needs_layout=True,
    ),
    Rule(
        "flat-memory",
        "Every file of memory/ is in a date folder.",
        of_tree=stores.flat_files,
        of_prose=stores.flat_writes,
        needs_layout=True,
    ),
    Rule(
        "dangling-reference",
        "Every file and heading that is pointed to exists.",
        of_tree=references.dangling,
    ),
    Rule(
        "copied-instructions",
        "Instructions are pointed to, not copied.",
        across_files=copies.Copies,
        needs_layout=True,
    ),
    Rule(
        "update-callback",
        "A caller says what to update when its callee changes.",
        of_prose=contracts.missing_callbacks,
        needs_layout=True,
    ),
    Rule(
        "stale-reference",
        "Nothing still points to where a moved or deleted file was.",
        of_tree=references.stale,
    ),
    Rule(
        "feedback-pointer",
        "operations/ points to dated records in memory/, and holds none.",
        of_tree=stores.dated_files,
        of_prose=stores.records_in_spec,
        needs_layout=True,
    ),
    Rule(
        "cron-payload",
        "A cron entry only points to a spec.",
        of_tree=cron.payloads,
        needs_layout=True,
    ),
    Rule(
        "unreachable",
        "Some route leads to every instruction.",
        of_tree=reach.without_route,
    ),
    Rule(
        "contradiction",
        "No two instructions contradict each other.",
        across_files=contradictions.Conflicts,
    ),
    Rule(
        "context-budget",
        "What is loaded at once fits its budget.",
        of_tree=boot.budget,
    ),
    Rule(
        "contract",
        "Callers and specs keep to the specs' contracts.",
        of_tree=contracts.distant_callers,
        of_prose=contracts.breaches,
    ),
    Rule(
        "front-matter",
        "Front matter can be read.",
        of_tree=references.broken_front_matter,
    ),
    Rule(
        "unreadable",
        "Every file can be read as text, and no link loops.",
        of_tree=references.unreadable,
    ),
)
