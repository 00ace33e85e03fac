"""A workspace on disk: its three stores, what each change needs, and the rules that it passes."""

import os
from collections.abc import Collection
from dataclasses import replace
from datetime import date
from pathlib import Path, PurePosixPath
from typing import Literal

from selfmod.check import boot_order, working_memory
from selfmod.check.calls import has_calls, is_script
from selfmod.check.findings import Finding
from selfmod.check.markdown.document import Document
from selfmod.check.paths import covers, is_pattern
from selfmod.check.rules.stores import standing_order
from selfmod.check.run import added_by
from selfmod.check.tree import Repair, Tree, is_markdown
from selfmod.errors import BadReply
from selfmod.folder.draft import FolderDraft, loses_much
from selfmod.folder.files import MAX_TEXT_BYTES, lost_lines
from selfmod.folder.subject import Folder
from selfmod.folder.undo import without
from selfmod.folder.verbs import AGENT_FILE
from selfmod.folder.workspace.call_trust import any_trusted, may_be_loaded
from selfmod.folder.workspace.scenario_files import offer
from selfmod.git.versions import History
from selfmod.models.local_only import is_local_only
from selfmod.text import count, folded
from selfmod.turn import overwritten
from selfmod.turn.changes import Action, FileChange
from selfmod.turn.kinds import UNFINISHED
from selfmod.turn.proposal import Origin, Proposal

Store = Literal["instructions", "code", "docs", "memory"]
DATA = "docs", "memory"
_LOADED_BY_NAME = "agents.md", "claude.md", "skill.md"
_MOST_FINDINGS = 8
_SUPPRESSION = "selfmod-ignore"


class Stores:
    """Tells which store a file is in, and so what changing it needs.

    Whatever is not plainly data counts as instructions, or as code if it is not prose.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        patterns = [step.path for step in boot_order.steps(tree) if is_pattern(step.path)]
        declared = boot_order.declared(tree)
        booted = [f"{path}/README.md" if tree.is_dir(path) else path for path in declared]
        self._booted = {folded(path) for path in booted}
        self._booted |= {
            folded(tree.disk.real(path) or path) for path in (*booted, boot_order.LOADER)
        }
        self._patterns = [path for path in patterns if not path.startswith("memory/")]

    def of(self, path: str) -> Store:
        if self.is_working_memory(path):
            return "memory"
        if working_memory.applies(self._tree) and is_script(folded(path)):
            return "code"
        top, name = path.partition("/")[0], folded(PurePosixPath(path).name)
        is_booted = folded(path) in self._booted or covers(self._patterns, path, date.today())
        if is_booted or name in _LOADED_BY_NAME or top == "operations":
            return "instructions"
        if top == "memory" and working_memory.applies(self._tree):
            return "instructions"
        if top in DATA and "/" in path:
            return "docs" if top == "docs" else "memory"
        is_prose = is_markdown(path) or name.endswith(".txt") or name == "scenarios.toml"
        return "instructions" if is_prose else "code"

    def is_working_memory(self, path: str) -> bool:
        return working_memory.holds(self._tree, path)

    def is_instruction(self, path: str) -> bool:
        """Whether a model is to follow what it says."""
        return self.of(path) == "instructions" and not path.startswith("memory/")


def specs_with_calls(tree: Tree) -> list[str]:
    paths = (path for path in tree.documents if PurePosixPath(path).name != AGENT_FILE)
    documents = filter(None, map(tree.document, filter(Stores(tree).is_instruction, paths)))
    return [document.path for document in documents if has_calls(document)]


class Workspace(Folder):
    """A folder of Markdown. A model's change to it must add no error that `check` would find."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.stores = Stores(self.tree())
        self.findings: list[Finding] = []  # that the latest proposal would add

    def tree(self, draft: FolderDraft | None = None) -> Tree:
        return Tree(self.path, (draft or self.draft()).net_overlay())

    def catch_up(self) -> list[str]:
        """Commits edits by hand, and returns their paths.

        A folder without the layout keeps its own habits: what is uncommitted there may be secret,
        or another tool's work in progress.
        """
        tree = self.tree()
        self.stores = Stores(tree)
        kept = ["operations", *DATA] if tree.has_layout else []
        loaded = [boot_order.LOADER, *boot_order.declared(tree)] if tree.has_layout else []
        return self.commit_hand_edits([*filter(is_markdown, loaded), *kept])

    def commit_hand_edits(self, paths: Collection[str]) -> list[str]:
        with self.locked():
            unsaved = self.tracked.unsaved(paths) if self.tracked.head() else {}
            changed = [path for path, sign in unsaved.items() if sign == "~" and is_markdown(path)]
            offers = {path: self._offer_back(path) for path in changed}
            committed = super().commit_hand_edits(paths)
            for proposal in filter(None, map(offers.get, committed)):
                overwritten.set_aside(self, proposal)
            return committed

    def _offer_back(self, path: str) -> Proposal | None:
        """For a file that was saved from an older version, a proposal to restore what followed."""
        history, draft = History(self.tracked.repository, self.path / path), self.draft()
        if not draft.is_file(path) or (self.path / path).stat().st_size > MAX_TEXT_BYTES:
            return None
        if not (original := overwritten.older_original(history, edited := draft.content(path))):
            return None
        last, older = (history.content(commit) or b"" for commit in (history.head, original.commit))
        try:
            draft.put(path, without(last, older, edited, path))
        except BadReply:
            draft.put(path, last)
        return self.propose(draft, Proposal(overwritten.origin_for(path, original)))

    def ever_local_only(self) -> set[str]:
        """The files that are marked so, or were in any version."""
        tree, history = self.tree(), self.history()
        now = {
            path
            for path in tree.files
            if (file := tree.document(path)) and is_local_only(file.text)
        }
        search = "log", "-z", "--format=", "--name-only", "--no-renames", "-i", "-Glocal[- ]only"
        found = history.repository.git(*search, "--", history.pathspec) if history.head else ""
        root = history.repository.root
        return now | {
            os.path.relpath(root / path.strip(), self.path)
            for path in found.split("\0")
            if path.strip()
        }

    def is_kept(self, path: str) -> bool:
        return is_markdown(path) or path.endswith(("/crontab", "/scenarios.toml"))

    def is_shown_in_full(self, path: str) -> bool:
        return self.stores.of(path) not in DATA or self._may_steer_a_call(path)

    def _may_steer_a_call(self, path: str) -> bool:
        is_named_as_state = self.stores.is_working_memory(path) and not path.startswith("memory/")
        return may_be_loaded(path) and not is_named_as_state and any_trusted(self.records)

    def rebuilt(self, proposal: Proposal) -> Proposal:
        self.stores = Stores(self.tree())
        return super().rebuilt(proposal)

    def repairing(self, repair: Repair, request: str) -> Proposal:
        """The proposal that makes a repair."""
        draft = self.draft()
        for source, target in repair.moves.items():
            draft.do(Action("move", (source, target)))
        for path, content in repair.contents.items():
            draft.put(path, content)
        return self.propose(draft, Proposal(Origin(request, "repair"), notes=repair.notes))

    def judged(self, proposal: Proposal, draft: FolderDraft) -> Proposal:
        """The proposal with what it needs, and with its findings and scenarios as hints.

        What a person asked for, such as an undo, is shown its errors and not refused.
        """
        is_by_model, files = not proposal.origin.kind, proposal.changes.files
        findings = self.findings = self.new_findings(draft, self.draft())
        if is_by_model:
            require_no_errors(findings)
        needs = {kind for file in files for kind in self._needs(file)} | (
            proposal.needs & {"loss", UNFINISHED}
        )
        if any(finding.rule == "store-separation" for finding in findings):  # orders among the data
            needs.add("instructions")
        loses = any(not file.after for file in files) or bool(draft.overwritten)
        instructions = [
            path for file in files for path in file.paths if self.stores.is_instruction(path)
        ]
        scenarios, hint = offer(self.tree(draft), instructions)
        return replace(
            proposal,
            needs=frozenset(needs),
            is_free=is_by_model and not loses and not _restores(draft),
            hints=(*finding_lines(findings), *hint),
            scenarios=scenarios,
        )

    def _needs(self, file: FileChange) -> set[str]:
        stores = {self.stores.of(path) for path in file.paths}
        added = "\n\n".join(lost_lines(file.new, file.old))
        is_noted = file.after and self.stores.is_working_memory(file.after)
        if _SUPPRESSION in added or (is_noted and standing_order(Document(file.after, added))):
            stores.add("instructions")
        if any(map(self._may_steer_a_call, file.paths)):
            stores.add("code")
        is_large_loss = stores.issubset(DATA) and loses_much(file)
        return {*stores.difference(DATA), *["loss"] * is_large_loss}

    def new_findings(self, draft: FolderDraft, start: FolderDraft) -> list[Finding]:
        """The findings of `draft` that `start`, from which it was forked, does not have.

        What is written in working memory is not judged: a note may name a file that is yet to come.
        """
        known = (
            {replace(finding, line=0) for finding in added_by(self.path, start.net_overlay())}
            if start.files
            else set()
        )
        found, tree = added_by(self.path, draft.net_overlay()), self.tree(draft)
        return [
            _without_local_only(tree, finding)
            for finding in found
            if replace(finding, line=0) not in known
            and not (finding.path in draft.files and self.stores.is_working_memory(finding.path))
        ]


def _restores(draft: FolderDraft) -> bool:
    """Whether it is an undo, which alone puts whole files back and may take out what is wanted."""
    return any(action.verb == "put" for action in draft.actions)


def _without_local_only(tree: Tree, finding: Finding) -> Finding:
    """The finding as a model may see it: it can quote its own file, or another that it names."""
    for path in filter(is_markdown, tree.files):
        is_named = path == finding.path or path in finding.message
        if is_named and (document := tree.document(path)) and is_local_only(document.text):
            cause = f"This concerns {path}, which is local-only."
            return replace(finding, cause=cause, cure="`selfmod check` gives the details.")
    return finding


def require_no_errors(findings: list[Finding]) -> None:
    if errors := [finding for finding in findings if finding.severity == "error"]:
        raise BadReply(
            "\n".join(["That would break the workspace's rules:", *finding_lines(errors)])
        )


def finding_lines(findings: list[Finding]) -> list[str]:
    """The first few findings, as the model or a person is told them."""
    lines = [
        f"{finding.severity.title()}: {finding.path}:{finding.line}: "
        f"{finding.message} [{finding.rule}]"
        for finding in findings
    ]
    more = len(lines) - _MOST_FINDINGS
    return lines[:_MOST_FINDINGS] + [f"And {count(more, 'more finding')}."] * (more > 0)
