"""`check`. The machinery of a turn is imported only for `--fix` and `--model`."""

import os
import sys
from pathlib import Path

from selfmod.check import findings, run
from selfmod.check.findings import Finding
from selfmod.check.git_history import GitHistory
from selfmod.check.tree import Tree, is_markdown
from selfmod.errors import SetupError
from selfmod.folder.locate import place_of
from selfmod.git.tracked_folder import OWN_COMMIT
from selfmod.text import count
from selfmod.ui.chat.screen import Screen, screen_for
from selfmod.ui.cli.invocation import Invocation

_TOPS = ".git", findings.NAME, "SOUL.md"
_LOADERS = "AGENTS.md", "CLAUDE.md", "SKILL.md"


def check(call: Invocation) -> int:
    if os.environ.get(OWN_COMMIT):
        return 0
    arguments = call.arguments
    root, file = _subject(arguments.path)
    if file and (arguments.fix or arguments.write_baseline):
        raise SetupError(f"--fix and --write-baseline are for a whole folder, such as {root}.")
    if arguments.base_url and not arguments.model:
        raise SetupError("--base-url needs --model: check uses a model only when one is named.")
    GitHistory(str(root)).require_readable()
    is_text = not (arguments.json or arguments.sarif)
    screen = screen_for(sys.stdout if is_text else sys.stderr)
    accepted = None if arguments.write_baseline else findings.read(root)
    status = _fix(call, root, screen) if arguments.fix else 0
    tree = Tree(root, layout=arguments.layout)
    found = run.findings(tree)
    if arguments.model:
        found, is_complete = _with_model(call, tree, found)
        status = status or int(not is_complete)
    found = [each for each in found if file in (None, each.path)]
    if accepted is None:
        findings.write(root, found)
    new = [] if accepted is None else findings.new_among(found, accepted)
    if is_text:
        for finding in new:
            screen.say(str(finding), "removed" if finding.severity == "error" else "plain")
    else:
        print(findings.as_sarif(new, root) if arguments.sarif else findings.as_json(new))
    if accepted is None:
        screen.say(f"Accepted {count(len(found), 'finding')} in {root / findings.NAME}.", "bold")
        return status
    if is_text:
        screen.say(f"{_scope(tree, file)} {findings.totals(new)}", "bold")
    if len(new) < len(found):
        screen.say(f"{findings.NAME} hides {count(len(found) - len(new), 'finding')}.", "faint")
    return status or int(any(each.severity == "error" for each in new))


def _subject(given: str) -> tuple[Path, str | None]:
    """The tree, and the one file to report on, if one was named."""
    path = Path(given) if os.path.exists(given) else place_of(given)
    if not given or not os.path.exists(path):
        raise SetupError(f"There is no folder, workspace or Markdown file `{given}`.")
    path = path.resolve()
    if path.is_dir():
        if not os.access(path, os.R_OK | os.X_OK):
            raise SetupError(f"{path} cannot be read. Check its permissions.")
        programs = [path / "program.py", path / "program.go"]
        if not any(map(Path.exists, programs)) or Tree(path).documents:
            return path, None
    elif is_markdown(path.name):
        root = root_of(path)
        return root, path.relative_to(root).as_posix()
    raise SetupError(
        f"check reads Markdown, and `{given}` has none. "
        f"If it is a program, `selfmod test {given}` loads it and runs its tests."
    )


def root_of(file: Path) -> Path:
    """The nearest repository or workspace, else the farthest folder that has instructions."""
    folders = [each for each in file.parents if not Path.home().resolve().is_relative_to(each)]
    for marks, order in ((_TOPS, folders), (_LOADERS, folders[::-1])):
        for folder in order:
            if any(os.path.exists(folder / mark) for mark in marks):
                return folder
    return file.parent


def _scope(tree: Tree, file: str | None) -> str:
    if file is None:
        return f"Checked {count(len(tree.documents), 'Markdown file')}."
    if file in tree.documents:
        return f"Checked {file} in {tree.root}."
    return f"{file} is in a part of {tree.root} that is not checked."


def _quieten(call: Invocation) -> None:
    from selfmod.ui.cli.frontend import Frontend

    if call.arguments.sarif:
        call.front = Frontend.silent()


def _fix(call: Invocation, root: Path, screen: Screen) -> int:
    from selfmod.check.fixes.fix import fixing

    repair = fixing(root, call.arguments.layout)
    if not (repair.moves or repair.contents):
        for line in (*repair.notes, "There is nothing that --fix can mend."):
            screen.say(line, "faint")
        return 0
    from selfmod.ui.cli.folder import propose

    _quieten(call)
    outcome = propose(call, root, repair, "Fix what check found")
    if outcome.pending and (call.arguments.json or call.arguments.sarif):
        screen.say(f"Not saved yet. To approve it: selfmod pending approve {outcome.pending}")
    return outcome.exit_status


def _with_model(call: Invocation, tree: Tree, found: list[Finding]) -> tuple[list[Finding], bool]:
    """The findings with the model's added, and whether it read all that it was to."""
    from selfmod.folder.workspace.contradictions import review
    from selfmod.ui.chat.display import describe_usage

    _quieten(call)
    display = call.front.display
    with call.meter() as meter:
        traits = meter.model.traits
        display.status.say(f"Comparing, with {traits.name} at {traits.destination}.", "faint")
        reviewed = display.quietly(review(tree, meter, call.arguments.retries), "Comparing")
    for note in (*reviewed.notes, describe_usage(meter.total())):
        display.status.say(note, "faint" if reviewed.is_complete else "warning")
    known = {(each.path, each.line) for each in found if each.rule == "contradiction"}
    more = [each for each in reviewed.findings if not _is_known(each, known)]
    return sorted([*found, *more]), reviewed.is_complete


def _is_known(finding: Finding, known: set[tuple[str, int]]) -> bool:
    return any(
        (path, line) == (finding.path, finding.line) or f" {path}:{line}," in finding.cure
        for path, line in known
    )
