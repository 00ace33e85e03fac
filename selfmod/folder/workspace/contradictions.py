"""Asking a model for contradictions. Only those whose quotes are in the files are believed."""

import json
import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from selfmod.check import boot_order
from selfmod.check.findings import Finding, unsuppressed
from selfmod.check.links.resolve import resolve
from selfmod.check.links.roles import Role, role_of
from selfmod.check.tree import Tree
from selfmod.errors import BadReply, SelfmodError, SetupError
from selfmod.models.interface import Message, ModelChanged, Prompt, estimate_tokens
from selfmod.models.local_only import marked, require_may_send
from selfmod.source.reply import without_reasoning
from selfmod.text import count, one_line, shorten
from selfmod.turn.events import Events
from selfmod.turn.loop import Done, Failed, GaveUp, Loop, Observed, without_events
from selfmod.turn.meter import Meter, retrying_if_changed

_FIRST = "AGENTS.md", "CLAUDE.md"
_REQUEST = "List the contradictions in those files, as JSON."
_FOUR_STRINGS = "Each contradiction needs four strings: file_a, quote_a, file_b, quote_b."
_RETRY_TOKENS = 600  # kept free for the start of a failed reply, and the cause
_LEAST_ROOM = 300


@dataclass(frozen=True)
class ContradictionReport:
    """What the model found, and whether it read all that it was to."""

    findings: list[Finding]
    notes: list[str]  # what was compared, and what was not
    is_complete: bool


def review(tree: Tree, meter: Meter, retries: int) -> Events[ContradictionReport]:
    """Has the model compare the tree's instructions, in as many batches as its window needs."""
    return (yield from retrying_if_changed(lambda: _review(tree, meter, retries)))


def _review(tree: Tree, meter: Meter, retries: int) -> Events[ContradictionReport]:
    info = meter.model.info
    system = (Path(__file__).with_name("prompts") / "contradictions.txt").read_text("utf-8").strip()
    room = info.prompt_room - estimate_tokens(system) - _RETRY_TOKENS
    if room < _LEAST_ROOM:
        raise SetupError(f"The window of {info.name} is too small for this. Use a larger model.")
    dialogues = [_Dialogue(system, batch) for batch in _batches(tree, room)]
    for dialogue in dialogues:  # before any is paid for
        require_may_send(sorted(dialogue.prompt().local_only), info)
    notes = []
    for dialogue in dialogues:
        try:
            yield from Loop(meter, dialogue, retries).run(without_events(dialogue.take))
        except (SetupError, ModelChanged):
            raise
        except GaveUp:
            continue
        except SelfmodError as error:
            notes.append(str(error))
            break
    pairs = {(a[:2], b[:2]): (a, b) for dialogue in dialogues for a, b in sorted(dialogue.pairs)}
    findings = unsuppressed(tree, [_finding(*pair) for pair in pairs.values()])
    is_complete = all(dialogue.answered for dialogue in dialogues)
    return ContradictionReport(findings, [*notes, *_coverage(dialogues)], is_complete)


@dataclass(frozen=True)
class _FilePart:
    """A file, or a part of one that is too large to go whole."""

    path: str
    line: int
    text: str

    @property
    def presented(self) -> str:
        return f'<file name="{self.path}">\n{self.text.strip()}\n</file>'

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.presented) + 1


def _batches(tree: Tree, room: int) -> list[list[_FilePart]]:
    """Shares the instructions out among prompts, so that related ones are read together.

    What is always loaded can clash with anything, so every batch has it, up to half the room.
    """
    instructions = [path for path in tree.documents if role_of(tree, path) is Role.INSTRUCTION]
    first = [*_FIRST, *boot_order.boot_files(tree, date.today())]
    order = _callees_after_callers(tree, [*first, *instructions], set(instructions))
    passages = [passage for path in order for passage in _passages(tree, path, room // 2)]
    shared: list[_FilePart] = []
    left = room
    for passage in passages:
        if passage.path in first and left - passage.tokens >= room // 2:
            shared.append(passage)
            left -= passage.tokens
    groups: list[list[_FilePart]] = [[]]
    used = 0
    for passage in passages:
        if passage in shared:
            continue
        if groups[-1] and used + passage.tokens > left:
            groups.append([])
            used = 0
        groups[-1].append(passage)
        used += passage.tokens
    return [shared + group for group in groups if shared or group]


def _callees_after_callers(tree: Tree, starts: list[str], wanted: set[str]) -> list[str]:
    order: dict[str, None] = {}
    waiting = starts[::-1]
    while waiting:
        path = waiting.pop()
        if path in wanted and path not in order and (document := tree.document(path)):
            order[path] = None
            targets = (
                resolve(tree, path, reference) for reference in reversed(document.references)
            )
            waiting += [target.path for target in targets if target]
    return list(order)


def _passages(tree: Tree, path: str, most: int) -> Iterator[_FilePart]:
    document = tree.document(path)
    text, line = document.text if document else "", 1
    while text.strip():
        size = min(len(text), most * 3)
        while size > 1 and _FilePart(path, line, text[:size]).tokens > most:
            size = size * 9 // 10
        if size < len(text):
            size = text.rfind("\n", 0, size) + 1 or size
        yield _FilePart(path, line, text[:size])
        text, line = text[size:], line + text.count("\n", 0, size)


@dataclass(frozen=True)
class _Claim:
    file_a: str
    quote_a: str
    file_b: str
    quote_b: str


class _Quote(NamedTuple):
    path: str
    line: int
    text: str


@dataclass
class _Dialogue:
    """One batch's dialogue. Pairs that hold are kept, though the rest of their reply is retried."""

    system: str
    passages: list[_FilePart]
    pairs: set[tuple[_Quote, _Quote]] = field(default_factory=set)
    answered: bool = False
    dropped: int = 0
    _retry: tuple[Message, ...] = ()

    def prompt(self) -> Prompt:
        text = "\n\n".join([*(passage.presented for passage in self.passages), _REQUEST])
        private = frozenset(marked((passage.path, passage.text) for passage in self.passages))
        return Prompt(self.system, (Message("user", text), *self._retry), local_only=private)

    def replied(self, reply: str) -> None:
        self._retry = (Message("assistant", _clipped(without_reasoning(reply), 700) or "[empty]"),)

    def answer(self, result: Observed | Failed) -> None:
        text = result.cause if isinstance(result, Failed) else result.text
        self._retry += (Message("user", f"{_clipped(text, 600)}\n{_REQUEST}"),)

    def shorter(self) -> str:
        return "Give at most the three clearest contradictions."

    def take(self, reply: str) -> Failed | Done[None]:
        try:
            claims = _claims(reply)
        except BadReply as error:
            return Failed(str(error))
        faults = []
        for claim in claims:
            try:
                self.pairs.add(self._verified(claim))
            except BadReply as fault:
                faults.append(fault)
        self.answered, self.dropped = True, len(faults)
        return Failed(str(faults[0])) if faults else Done(None)

    def _verified(self, claim: dict[str, Any]) -> tuple[_Quote, _Quote]:
        import msgspec

        try:
            pair = msgspec.convert(claim, _Claim)
        except msgspec.ValidationError as error:
            raise BadReply(_FOUR_STRINGS) from error
        if not all(text.strip() for text in astuple(pair)):
            raise BadReply(_FOUR_STRINGS)
        quotes = self._located(pair.file_a, pair.quote_a), self._located(pair.file_b, pair.quote_b)
        first, second = sorted(quotes)
        is_nested = first.text in second.text or second.text in first.text
        if first.text == second.text or (is_nested and first[:2] == second[:2]):
            raise BadReply("A sentence does not contradict itself. Quote two different ones.")
        return first, second

    def _located(self, path: str, quote: str) -> _Quote:
        passages = [
            passage for passage in self.passages if passage.path == path.strip().removeprefix("./")
        ]
        if not passages:
            raise BadReply(f'There is no file "{shorten(path, 80)}". Use the names as given.')
        if len(one_line(quote)) < 8:
            raise BadReply(f'"{quote.strip()}" is too short. Quote the whole sentence.')
        pattern = re.compile(r"\s+".join(map(re.escape, quote.split())))
        for passage in passages:
            if found := pattern.search(passage.text):
                line = passage.line + passage.text.count("\n", 0, found.start())
                return _Quote(passage.path, line, one_line(found[0]))
        raise BadReply(
            f'"{shorten(one_line(quote), 100)}" is not in {path}. '
            "Copy the sentence exactly, or leave that contradiction out."
        )


def _clipped(text: str, most_bytes: int) -> str:
    return text.strip().encode(errors="replace")[:most_bytes].decode(errors="ignore")


def _claims(reply: str) -> list[dict[str, Any]]:
    """The objects in a reply. Their list may be fenced or among prose, or be a lone object."""
    text, decoder = without_reasoning(reply), json.JSONDecoder(strict=False)
    if start := re.search(r'\[\s*\{|\{\s*"file_a"', text) or re.search(r"\[\s*\]", text):
        try:
            value = decoder.raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            value = None
        claims = value if isinstance(value, list) else [value]
        if all(isinstance(claim, dict) for claim in claims):
            return claims
    raise BadReply("That is not a JSON list. Reply with only the list, or with [].")


def _finding(first: _Quote, second: _Quote) -> Finding:
    cause = f'"{first.text}" may contradict "{second.text}" in `{second.path}`.'
    cure = f"If the model is right, change this or {second.path}:{second.line}, or say which wins."
    return Finding(first.path, first.line, "contradiction", "warning", cause, cure)


def _coverage(dialogues: list[_Dialogue]) -> Iterator[str]:
    if not dialogues:
        yield "There are no instruction files for the model to compare."
        return
    read = {
        passage.path for dialogue in dialogues if dialogue.answered for passage in dialogue.passages
    }
    yield f"The model read {count(len(read), 'instruction file')}."
    shared = (
        set.intersection(*({*dialogue.passages} for dialogue in dialogues))
        if dialogues[1:]
        else set()
    )
    if dialogues[1:]:
        yield "They did not fit at once. Files in different batches were not compared:"
        if shared:
            yield f"  in every batch: {_names([p for p in dialogues[0].passages if p in shared])}"
    for number, dialogue in enumerate(dialogues, 1):
        names = _names([passage for passage in dialogue.passages if passage not in shared])
        if not dialogue.answered:
            yield f"  not read, for want of a usable reply: {names}"
        elif dialogues[1:]:
            yield f"  batch {number}: {names}"
    if dropped := sum(dialogue.dropped for dialogue in dialogues):
        yield f"Dropped {count(dropped, 'claim')} that the files do not bear out."


def _names(passages: list[_FilePart]) -> str:
    return ", ".join(p.path if p.line == 1 else f"{p.path} from line {p.line}" for p in passages)
