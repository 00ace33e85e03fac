"""Merging two versions of a program into one that is proven to load."""

from selfmod.errors import Unusable
from selfmod.languages.merge import merged_text
from selfmod.program import apply
from selfmod.program.runner import Runner
from selfmod.program.version import Version
from selfmod.source import syntax
from selfmod.source.combine import State, combine
from selfmod.source.diff import diff_data
from selfmod.source.lint import structure_faults
from selfmod.source.merge import Terms


def merge(runner: Runner, base: Version, mine: Version, theirs: Version, terms: Terms) -> Version:
    """Raises Unusable if the two sides do not work together."""
    if base.content in (mine.content, theirs.content):
        return theirs if mine.content == base.content else mine
    if theirs.language:
        text = merged_text(theirs.language, base.blocks, mine.blocks, theirs.blocks, terms)
        return runner.load(theirs.form.encode(text))
    states = [State(each.outline, each.data) for each in (base, mine, theirs)]
    try:
        merged = combine(states[0], states[1], states[2], terms)
    except SyntaxError as error:
        raise Unusable(syntax.describe(error)) from error
    except ValueError as error:
        raise Unusable(f"The data cannot be written: {error}.") from error
    if faults := structure_faults(merged.outline):
        apply.require_none(
            faults, structure_faults(mine.outline) + structure_faults(theirs.outline)
        )
    version = runner.load(theirs.form.encode(merged.outline.text), merged.outline)
    loaded = {name: version.data[name] for name in merged.data if name in version.data}
    for change in diff_data(merged.data, loaded):
        if not (change.action == "added" and change.key):  # a field that one side gave a class
            raise Unusable(f"`{change.place.label}` would not come back from the merged file.")
    return version
