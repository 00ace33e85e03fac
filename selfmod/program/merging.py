"""Merging two versions of a program into one that is proven to load."""

from selfmod.errors import BadReply
from selfmod.languages.merge import data_of, merged_text
from selfmod.program import apply
from selfmod.program.runner import Runner
from selfmod.program.version import LoadedVersion
from selfmod.source import syntax
from selfmod.source.combine import TracedVersion, combine
from selfmod.source.diff import diff_data
from selfmod.source.identity import Facts
from selfmod.source.lint import structure_faults
from selfmod.source.merge import Terms, merge_facts
from selfmod.source.values import Data

Sides = tuple[Facts, Facts, Facts]  # the base, mine and theirs


def mergeable(version: LoadedVersion) -> Data:
    return data_of(version.blocks) if version.language else version.data


def sides_of(
    base: LoadedVersion, mine: LoadedVersion, theirs: LoadedVersion, traced: Sides | None = None
) -> Sides:
    """Unless they were `traced` through the history, each side is taken for one step."""
    start, my, their = traced or (Facts.of(mergeable(base)),) * 3
    start = start.then(mergeable(base), "base")
    return start, my.then(mergeable(mine), "mine"), their.then(mergeable(theirs), "theirs")


def merge(
    runner: Runner,
    base: LoadedVersion,
    mine: LoadedVersion,
    theirs: LoadedVersion,
    terms: Terms,
    traced: Sides | None = None,
) -> LoadedVersion:
    """Raises Unusable if the two sides do not work together."""
    for at, side, other in ((1, mine, theirs), (2, theirs, mine)):
        if side.content == base.content and (not traced or traced[0].is_same(traced[at])):
            return other
    facts = sides_of(base, mine, theirs, traced)
    if theirs.language:
        data = merge_facts(*facts, terms).data
        text = merged_text(theirs.language, base.blocks, mine.blocks, theirs.blocks, data, terms)
        return runner.load(theirs.form.encode(text))
    outlines = base.outline, mine.outline, theirs.outline
    old, my, their = (TracedVersion(*side) for side in zip(outlines, facts, strict=True))
    try:
        outline, data = combine(old, my, their, terms)
    except SyntaxError as error:
        raise BadReply(syntax.describe(error)) from error
    except ValueError as error:
        raise BadReply(f"The data cannot be written: {error}.") from error
    if faults := structure_faults(outline):
        apply.require_none(
            faults, structure_faults(mine.outline) + structure_faults(theirs.outline)
        )
    version = runner.load(theirs.form.encode(outline.text), outline)
    loaded = {name: version.data[name] for name in data if name in version.data}
    for change in diff_data(data, loaded):
        if not (change.action == "added" and change.key):  # a field that one side gave a class
            raise BadReply(f"`{change.place.label}` would not come back from the merged file.")
    return version
