"""Making a proposal again, on a version that came after its base."""

from dataclasses import replace

from selfmod.errors import Unusable
from selfmod.program.builder import MAX_LOOKS
from selfmod.program.draft import Draft
from selfmod.program.merging import merge
from selfmod.program.other_languages import builder_for
from selfmod.program.runner import Runner
from selfmod.program.version import Version
from selfmod.source.merge import Conflict, Terms, refuse
from selfmod.source.toolcall import ToolCall
from selfmod.turn.proposal import Proposal
from selfmod.turn.settle import CannotRebuild


def rebuild(runner: Runner, old: Proposal, base: Version) -> tuple[Proposal, Version]:
    """An edit runs again. Anything else would undo what came between, so it is merged by fact."""
    try:
        new, draft = _run_again(runner, old, base) if old.reply else _merge(runner, old, base)
    except (Unusable, Conflict) as error:
        raise CannotRebuild(
            f"The program changed meanwhile, and this no longer applies. {error}"
        ) from error
    # `del todos[0]` may now name another item.
    loses_more = not new.losses <= old.losses and not old.unrun
    needs = new.needs | ({"loss"} if loses_more or "loss" in old.needs else set())
    new = replace(new, needs=needs, notes=old.notes or new.notes, id=old.id)
    return replace(new, kind=old.kind, model=old.model, usage=old.usage), draft.version


def _run_again(runner: Runner, old: Proposal, base: Version) -> tuple[Proposal, Draft]:
    builder = builder_for(base)(runner, base, old.request, may_run=True, looks=MAX_LOOKS)
    proposal = builder.build(old.reply)
    assert builder.draft
    return proposal, builder.draft


def _merge(runner: Runner, old: Proposal, theirs: Version) -> tuple[Proposal, Draft]:
    base, mine = runner.load(old.base), runner.load(old.content)
    draft = Draft(runner, theirs)
    draft.become(merge(runner, base, mine, theirs, Terms(refuse)))
    draft.output, draft.is_effect = old.output, old.is_effect
    draft.tool_call = ToolCall.parse(old.tool_call) if old.tool_call else None
    return draft.proposal(old.request), draft
