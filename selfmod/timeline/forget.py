"""Erasing a fact from a program and its whole history."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.history.commits import make_commit
from selfmod.history.message import CommitMessage
from selfmod.history.remote import current_branch
from selfmod.history.state import require_no_other_work, require_settled, require_whole
from selfmod.history.tracked import Moves
from selfmod.languages.erase import eraser_for
from selfmod.models.interface import Progress
from selfmod.program import apply
from selfmod.program.subject import StoredProgram
from selfmod.program.version import LoadedVersion
from selfmod.source.mention import Mention
from selfmod.source.render import show
from selfmod.timeline.scrub import Scrub
from selfmod.timeline.traces import Trace, out_of_reach, traces
from selfmod.turn.events import Steps

_SHORTEST = 2
_MOST_EXAMPLES = 20


@dataclass
class Plan:
    """What would be erased."""

    changes: tuple[str, ...] = ()  # to the file as it is now
    versions: int = 0
    messages: int = 0
    earlier: dict[str, None] = field(default_factory=dict)  # some of the lines in those messages
    unreachable: bool = False  # only what git was about to drop has it
    traces: list[Trace] = field(default_factory=list)
    longer_words: dict[str, None] = field(default_factory=dict)
    out_of_reach: list[str] = field(default_factory=list)

    @property
    def rewrites(self) -> bool:
        return bool(self.versions or self.messages)

    @property
    def is_empty(self) -> bool:
        return not (self.rewrites or self.unreachable or self.traces)


class Forgetting:
    """`survey` changes nothing. `erase` follows it, once a person has seen the plan."""

    def __init__(self, program: StoredProgram, text: str) -> None:
        if len(text.strip()) < _SHORTEST and text.isascii():
            raise SetupError(f"Give at least {_SHORTEST} characters to forget.")
        self._program, self._repository = program, program.file.repository
        self._mention = Mention(text, whole_words=True)
        self._plan = Plan()

    def survey(self) -> Steps[Plan]:
        program, repository, plan = self._program, self._repository, self._plan
        require_settled(repository)
        require_whole(repository)
        with program.locked():
            old = self._before = program.current()
            require_no_other_work(repository, program.path)
            scrub = self._scrub = Scrub(repository, program.path, self._mention)
        new = self._after = self._erased(old)
        plan.changes = new.since(old).summary()
        plan.longer_words |= dict.fromkeys(self._mention.longer_words(new.form.text))
        plan.versions = yield from scrub.search()
        for text, cleaned in scrub.messages():
            self._search_message(text, cleaned)
        plan.traces = traces(program.path, self._mention, scrub.requests)
        plan.unreachable = not plan.rewrites and scrub.is_in_any_object()
        models = {each.message.model for each in scrub.commits if each.message.model}
        elsewhere = out_of_reach(repository, program.path, self._mention, models)
        plan.out_of_reach = [*self._names(), *elsewhere]
        return plan

    def _erased(self, version: LoadedVersion) -> LoadedVersion:
        erased, content = (
            version,
            eraser_for(self._program.path, self._mention).erase(version.content),
        )
        try:
            if content != version.content:
                erased = self._program.runner.load(content)
                apply.require_no_new_faults(version.outline, erased.outline)
        except BadReply as error:
            raise SelfmodError(
                "The program would not work without those words, so nothing was erased. "
                "Give more of the text, or take it out of the code by hand first."
            ) from error
        for name, value in erased.data.items():
            if self._mention.is_in(show(value)):
                raise SelfmodError(
                    f"`{name}` holds it in a spelling that cannot be searched for in old versions. "
                    "Nothing changed. Give the text as the file spells it."
                )
        return erased

    def _search_message(self, text: str, cleaned: str) -> None:
        plan = self._plan
        written = cleaned.partition("\nSelfmod-Format: ")[0]
        plan.longer_words |= dict.fromkeys(self._mention.longer_words(written))
        if cleaned != text:
            plan.messages += 1
            lines = text.partition("\nSelfmod-Format: ")[0].split("\n")
            gone = [line for line in lines if line not in cleaned.split("\n")]
            plan.earlier |= dict.fromkeys(gone[: max(_MOST_EXAMPLES - len(plan.earlier), 0)])

    def _names(self) -> Iterator[str]:
        stamps = (part for each in self._scrub.commits for part in (each.author, each.committer))
        people = {stamp.rpartition(b"> ")[0].decode(errors="replace") for stamp in stamps}
        if any(map(self._mention.is_in, people)):
            yield "the names and addresses of the commits' authors, which are left as they are"
        if self._mention.is_in(" ".join([str(self._program.path), *self._scrub.refs])):
            yield "the name of the program, a branch or a tag, which is left as it is"

    def erase(self) -> Steps[None]:
        """Until the branches move, in one journalled step, the old history is untouched."""
        program = self._program
        with program.locked():
            if program.current() is not self._before or self._repository.refs() != self._scrub.refs:
                raise SelfmodError("The program changed meanwhile. Nothing was erased: try again.")
            moves = self._marked((yield from self._scrub.rewrite())) if self._plan.rewrites else {}
            yield Progress("Erasing the old copies")
            for trace in traces(program.path, self._mention, self._scrub.requests):
                trace.erase()
            program.move(self._before.content, self._after.content, moves, erases=True)

    def _marked(self, moves: Moves) -> Moves:
        """A last commit tells `sync`, on any computer, which history is the clean one."""
        branch, message = (
            current_branch(self._repository),
            CommitMessage("forget", "Forget something"),
        )
        old, new = moves[branch]
        file = self._program.path, self._after.content
        moves[branch] = old, make_commit(self._repository, [new], message, file)
        return {ref: (old, new) for ref, (old, new) in moves.items() if old != new}
