"""One case, put to a model through a real session in a scratch folder."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import programs
from cases import Case
from grading import Grade, grade

from selfmod.errors import SelfmodError, SetupError
from selfmod.models.interface import Model, Text
from selfmod.program.assistant import ProgramAssistant
from selfmod.program.subject import StoredProgram
from selfmod.source.syntax.commands import ToolCall
from selfmod.turn.approval import Policy
from selfmod.turn.events import Event, Retrying, follow
from selfmod.turn.meter import Meter
from selfmod.turn.session import Options, Session


def try_case(case: Case, model: Model) -> tuple[Grade, str]:
    """The grade, and a transcript."""
    transcript: list[str] = []
    with TemporaryDirectory() as folder:
        program = scratch_program(case.program, Path(folder).resolve())
        before = program.current().data
        meter = Meter(model)
        policy = Policy(yes=True, allow=frozenset(case.allow))
        session = Session(ProgramAssistant(program), meter, Options(policy=policy))
        for request in [*case.before, case.request]:
            transcript.append(f"> {request}\n")
            earlier_calls = len(meter.calls)
            outcome = follow(session.turn(request), listener(transcript))
            if outcome.wrong_setup:
                raise SetupError(outcome.error)
            transcript.append(f"\n{outcome.status}: {outcome.error or outcome.output[:400]}\n")
        output, faults = _run(program, case.command) if case.command else (outcome.output, [])
        words = outcome.notes[-1] if case.is_question and outcome.notes else ""
        if words:
            transcript.append(f"last words: {words}\n")
        result = grade(case, before, program.current().data, output, words)
    if outcome.status not in ("saved", "unchanged"):
        faults.append(f"the turn ended as {outcome.status}")
    calls = len(meter.calls) - earlier_calls
    return replace(result, faults=[*faults, *result.faults], calls=calls), "".join(transcript)


def listener(transcript: list[str]) -> Callable[[Event], None]:
    """What adds the model's replies, and the causes of retries, to a transcript."""

    def listen(event: Event) -> None:
        if isinstance(event, Text):
            transcript.append(event.text)
        elif isinstance(event, Retrying):
            transcript.append(f"\nretry: {event.cause}\n")

    return listen


def scratch_program(name: str, scratch: Path) -> StoredProgram:
    path = scratch / "memory" / "program.py"
    path.parent.mkdir()
    path.write_text(programs.source(name), encoding="utf-8")
    program = StoredProgram(path)
    program.records.folder = scratch / "records"
    return program


def _run(program: StoredProgram, command: list[str]) -> tuple[str, list[str]]:
    try:
        return program.run(ToolCall(command[0], tuple(command[1:]))).output, []
    except SelfmodError as error:
        return "", [f"`{' '.join(command)}` fails: {error}"]
