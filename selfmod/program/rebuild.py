"""Making a proposal again: from its stored files, or on a version that came after its base."""

from dataclasses import replace

from selfmod.errors import BadReply
from selfmod.program.draft import ProgramDraft
from selfmod.program.interpreter import ProgramInterpreter
from selfmod.program.merging import merge
from selfmod.program.runner import Runner
from selfmod.program.version import LoadedVersion
from selfmod.source.comments import strayed_comments
from selfmod.source.merge import Conflict, Terms, refuse
from selfmod.turn.changes import FileChange
from selfmod.turn.kinds import UNFINISHED
from selfmod.turn.proposal import Proposal
from selfmod.turn.settle import CannotRebuild


def restore(runner: Runner, stored: Proposal) -> Proposal:
    """With the changes between its two files."""
    if stored.content == stored.base:
        return stored
    base, version = runner.load(stored.base), runner.load(stored.content)
    changes = version.since(base)
    if stored.origin.model and not stored.reply:
        strayed = strayed_comments(base.outline, version.outline)
        changes = replace(changes, text=(*changes.text, *strayed))
    return replace(stored, changes=replace(changes, effects=stored.changes.effects))


def preview(runner: Runner, stored: Proposal, name: str) -> Proposal:
    """As `restore`, but new code that would load unconfined is only shown, in a diff."""
    base, sketch = runner.load(stored.base), runner.sketch(stored.content)
    if not (runner.unconfined and sketch.since(base).new_code):
        return restore(runner, stored)
    file = FileChange(name, name, base.form.text, sketch.form.text, "full")
    return replace(stored, changes=replace(stored.changes, files=(file,)))


def rebuild(runner: Runner, old: Proposal, base: LoadedVersion) -> tuple[Proposal, LoadedVersion]:
    """An edit runs again. Anything else would undo what came between, so it is merged by fact."""
    # Run again, `expenses = [coffee]` would take the place of what was added meanwhile.
    is_made_twice = any(
        change.action == "created" and change.place.name in base.data
        for change in old.changes.facts
    )
    remake = _run_again if old.reply and not is_made_twice else _merge
    try:
        new, draft = remake(runner, old, base)
    except (BadReply, Conflict) as error:
        raise CannotRebuild(
            f"The program changed meanwhile, and this no longer applies. {error}"
        ) from error
    # `del todos[0]` may now name another item.
    loses_more = not new.changes.losses <= old.changes.losses and not old.unrun
    needs = new.needs | (old.needs & {"loss", UNFINISHED}) | ({"loss"} if loses_more else set())
    notes = (*(note for note in new.notes if note not in old.notes), *old.notes)
    new = replace(new, output=new.output if old.call or old.unrun else old.output)
    return replace(new, origin=old.origin, needs=needs, notes=notes, wants=old.wants), draft.version


def _run_again(runner: Runner, old: Proposal, base: LoadedVersion) -> tuple[Proposal, ProgramDraft]:
    interpreter = ProgramInterpreter(runner, base, old.origin.request, may_run=True)
    return interpreter.submit(old.reply), interpreter.draft


def _merge(runner: Runner, old: Proposal, theirs: LoadedVersion) -> tuple[Proposal, ProgramDraft]:
    base, mine = runner.load(old.base), runner.load(old.content)
    draft = ProgramDraft(runner, theirs, old.call)
    # Two imports of one file, or two returns to one version, bring the same facts.
    terms = Terms(refuse, overlap=old.origin.kind in ("import", "undo", "repair"))
    draft.become(merge(runner, base, mine, theirs, terms))
    draft.output, draft.is_effect = old.output, old.is_effect
    return replace(draft.proposal(old.origin), notes=terms.notes(), hints=old.hints), draft
