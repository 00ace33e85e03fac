"""How often the fact that answers a question reaches the prompt, and how long a search takes.

    python benchmarks/recall.py locomo10.json

The file is LoCoMo's (Maharana and others, 2024), whose authors marked each question's evidence. Its
observations become one `notes` list, and a hit is a note that cites a turn of that evidence. Only
its first five conversations were used for tuning. The questions in other words are model-written.
"""

import json
import os
import re
import sqlite3
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import bench

from selfmod.models.interface import estimate_tokens, model_info
from selfmod.program.assistant import ProgramAssistant
from selfmod.program.subject import StoredProgram
from selfmod.turn.meter import Meter
from selfmod.turn.session import Options, Session

PROFILES = {
    "full": model_info("any", "nowhere", stays_local=True, window=200_000),
    "small": model_info(
        "any", "nowhere", stays_local=True, window=12_288, program=2_400, profile="small"
    ),
}
Finder = Callable[[str], str]  # a question, to the lines that go with it


@dataclass(frozen=True)
class Question:
    text: str
    answers: frozenset[int]  # the positions of the notes that would do
    part: str


def locomo(path: Path) -> tuple[list[str], list[Question]]:
    notes: list[str] = []
    questions = []
    for number, conversation in enumerate(json.loads(path.read_bytes())):
        cited = {}
        for session in conversation["observation"].values():
            for text, turns in (pair for speaker in session.values() for pair in speaker):
                cited[len(notes)] = turn_ids(turns)
                notes.append(text)
        for asked in conversation["qa"]:
            if asked["category"] < 5 and asked["evidence"]:
                answers = frozenset(at for at in cited if cited[at] & turn_ids(asked["evidence"]))
                part = "first five" if number < 5 else "last five"
                questions.append(Question(asked["question"], answers, part))
    return notes, questions


def turn_ids(cited: object) -> set[str]:
    return set(re.findall(r"D\d+:\d+", str(cited)))


def rows(name: str) -> list[list[str]]:
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


def other_words(pairs: list[list[str]], distractors: list[str]) -> tuple[list[str], list[Question]]:
    notes = [note for _, note, _ in pairs] + distractors
    for _, people, phrases in rows("recall_distractors.tsv"):
        notes += map("".join, product(people.split("|"), phrases.split("|")))
    return notes, [
        Question(question, frozenset([at]), "English" if language == "en" else "other")
        for at, (language, _, question) in enumerate(pairs)
    ]


def held_out(home: Path, distractors: list[str]) -> None:
    """Its notes stand without the first set's, some of which would answer its questions too."""
    marked = rows("recall_held_out.tsv")
    notes, questions = other_words([row[1:] for row in marked], distractors)
    program = stored(home / "held-out", notes)
    for title, kinds in (("Held out", ("blind", "later")), ("Repeated subjects", ("repeat",))):
        print(title)
        compare(program, notes, [questions[at] for at, row in enumerate(marked) if row[0] in kinds])


def stored(folder: Path, notes: list[str]) -> Path:
    """A program whose notes came in its second version, so that each has a day and an author."""
    folder.mkdir()
    program = folder / "program.py"
    for listed in ([], notes):
        program.write_text("notes = [\n" + "".join(f"    {note!r},\n" for note in listed) + "]\n")
        StoredProgram(program).current()
    return program


def plain_fts5(notes: list[str], most: int) -> Finder:
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE notes USING fts5(text, tokenize='porter unicode61')")
    database.executemany("INSERT INTO notes(rowid, text) VALUES (?, ?)", enumerate(notes))

    def find(question: str) -> str:
        words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question))
        ranked = "SELECT rowid, text FROM notes WHERE notes MATCH ? ORDER BY rank LIMIT ?"
        found = database.execute(ranked, [words, most])
        return "\n".join(f'notes[{at}] is "{text}"' for at, text in found)

    return find


def product_prompt(program: Path, profile: str, method: str) -> Finder:
    """What a turn adds to the prompt for a request, once all is indexed."""
    os.environ["SELFMOD_RECALL"] = method
    assistant = ProgramAssistant(StoredProgram(program))
    session = Session(assistant, Meter(SimpleNamespace(info=PROFILES[profile])), Options())
    session.catch_up()
    while shortfall := assistant.search.answer(assistant.subject.current(), "ready?")[1]:
        if re.search("could not|extra|does not run|OFFLINE", shortfall):
            sys.exit(shortfall)
        time.sleep(1)
    return lambda question: "\n".join(assistant.context(session.new_turn(question), []))


def report(title: str, find: Finder, questions: list[Question]) -> None:
    hits: dict[str, list[bool]] = {}
    tokens = []
    for question in questions:
        lines = find(question.text)
        shown = set(map(int, re.findall(r"(?m)^notes\[(\d+)\]", lines)))
        tokens.append(estimate_tokens(lines))
        for part in (question.part, "all"):
            hits.setdefault(part, []).append(bool(shown & question.answers))
    shares = (
        f"{part} {statistics.mean(hits[part]):.1%} ({sum(hits[part])}/{len(hits[part])})"
        for part in sorted(hits, key=lambda part: part == "all")
    )
    print(f"  {title}: {', '.join(shares)}; {statistics.mean(tokens):.0f} tokens", flush=True)


def compare(program: Path, notes: list[str], questions: list[Question]) -> None:
    answerable = statistics.mean(bool(question.answers) for question in questions)
    print(f"  {len(notes):,} notes, which answer {answerable:.1%} of the questions")
    for profile, most in (("full", 25), ("small", 4)):
        report(f"plain FTS5, {most} notes", plain_fts5(notes, most), questions)
        for method in ("words", "meaning"):
            report(f"{profile}, {method}", product_prompt(program, profile, method), questions)


def speed(home: Path, notes: list[str], questions: list[Question]) -> None:
    many = [f"{notes[n % len(notes)]} ({n // len(notes) + 1})" for n in range(10_000)]
    program = stored(home / "many", many)
    asked = [question.text for question in questions[::5]]
    for method in ("words", "meaning"):
        start = time.perf_counter()
        find = product_prompt(program, "full", method)
        ready = time.perf_counter() - start
        times = sorted(1_000 * bench.seconds(find, question) for question in asked)
        turn = statistics.median(
            bench.seconds(bench.run, *bench.ask_command(program, "Fine.")) for _ in range(5)
        )
        print(
            f"  {method}: ready in {ready:.1f} s; median {statistics.median(times):.0f} ms, "
            f"95% within {times[len(times) * 95 // 100]:.0f} ms; a whole `ask` {turn:.2f} s"
        )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    observations, asked = locomo(Path(sys.argv[1]))
    with bench.scratch() as home:
        print("LoCoMo")
        compare(stored(home / "locomo", observations), observations, asked)
        print("In other words")
        mixed, reworded = other_words(rows("recall_other_words.tsv"), observations)
        compare(stored(home / "other", mixed), mixed, reworded)
        held_out(home, observations)
        print("A search among 10,000 facts")
        speed(home, observations, asked)
