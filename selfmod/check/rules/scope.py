"""What a rule is given to look at, and what it gives back."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Protocol, TypeVar, cast

from selfmod.check import boot_order, working_memory
from selfmod.check.links.roles import Role, role_of
from selfmod.check.markdown.document import Document, paragraphs
from selfmod.check.paths import is_data
from selfmod.check.tree import Tree, is_checked

_ALWAYS_LOADED = "AGENTS.md", "CLAUDE.md", "GEMINI.md", "SOUL.md", "TOOLS.md", "HEARTBEAT.md"

Severity = Literal["error", "warning"]
T = TypeVar("T")


class Violation(NamedTuple):
    """What a rule reports. With the rule's name added, it becomes a finding.

    `cause` and `cure` are whole sentences. The cause identifies the finding, in a baseline for
    one, so whatever drifts, such as a size or a line number, belongs in the cure.
    """

    path: str
    line: int
    cause: str
    cure: str
    severity: Severity = "warning"


@dataclass(frozen=True, eq=False)
class CheckScope:
    """The part of a tree that is being checked: all of it, or the paths that a change touches.

    For a change, a rule must report every error that those paths can cause, and should read no
    more than that takes. `referrers` are the files whose references the change may have broken.
    """

    tree: Tree
    touched: Collection[str] | None = None
    referrers: Collection[str] = ()

    @cached_property
    def files(self) -> list[str]:
        if self.touched is None:
            return self.tree.files
        return sorted(filter(self.tree.exists, self.touched))

    @cached_property
    def documents(self) -> list[str]:
        """The Markdown among `files`."""
        return self.tree.documents if self.touched is None else [*filter(is_checked, self.files)]

    @cached_property
    def sources(self) -> list[str]:
        """The documents whose references are to be followed."""
        if self.touched is None:
            return self.tree.documents
        return sorted(filter(self.tree.exists, filter(is_checked, self.referrers)))

    @cached_property
    def instructions(self) -> list[str]:
        """The `documents` that an agent follows."""
        return [path for path in self.documents if self.is_instruction(path)]

    @cached_property
    def always_loaded(self) -> list[str]:
        """The files of the whole tree that are in force whichever other is being followed."""
        tree = self.tree
        booted = boot_order.declared(tree) if tree.is_workspace or boot_order.steps(tree) else []
        paths = dict.fromkeys([*_ALWAYS_LOADED, *booted, *boot_order.imports(tree, "CLAUDE.md")])
        plain = (path for path in paths if tree.exists(path) and not self._is_memory(path))
        return [path for path in plain if is_checked(path) and tree.disk.real(path) in (path, None)]

    def _is_memory(self, path: str) -> bool:
        return path.startswith("memory/") or working_memory.holds(self.tree, path)

    def is_instruction(self, path: str) -> bool:
        if path in self.always_loaded:
            return True
        if self.tree.has_layout and (is_data(path) or path == "README.md"):
            return False
        is_followed = role_of(self.tree, path) is Role.INSTRUCTION
        return is_followed and not working_memory.holds(self.tree, path)

    def read(self, paths: Iterable[str]) -> Iterator[Document]:
        """Those of the files that can be read as text."""
        return filter(None, map(self.tree.document, paths))


class Prose:
    """One instruction file, split into sentences once for all the rules, and then let go."""

    def __init__(self, tree: Tree, document: Document) -> None:
        self.tree, self.document, self.path = tree, document, document.path
        self.paragraphs = paragraphs(document)
        self.sentences = [sentence for paragraph in self.paragraphs for sentence in paragraph]
        self._derived: dict[object, Any] = {}

    def derived(self, make: Callable[["Prose"], T]) -> T:
        """What `make(prose)` gives, worked out once for the rules that share it."""
        if make not in self._derived:
            self._derived[make] = make(self)
        return cast(T, self._derived[make])


class Comparison(Protocol):
    """A rule that compares instruction files: it is given each in turn, and then reports."""

    def add(self, prose: Prose) -> None: ...

    def violations(self) -> Iterable[Violation]: ...
