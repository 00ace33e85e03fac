"""Put everyday requests to a model, and count how many it gets right."""

import sys
from argparse import ArgumentParser
from contextlib import closing
from pathlib import Path
from statistics import mean
from textwrap import indent

from cases import HALVES, Case, cases
from grading import Grade
from people import with_requests
from trial import try_case

from selfmod.config import read_config
from selfmod.errors import SelfmodError
from selfmod.models.choose import choose_model
from selfmod.models.interface import Model


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="as for selfmod")
    parser.add_argument("--base-url", help="as for selfmod")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--clinc", type=Path, metavar="PATH", help="a clone of clinc/oos-eval")
    parser.add_argument("--slurp", type=Path, metavar="PATH", help="a clone of pswietojanski/slurp")
    parser.add_argument(
        "--only", nargs="+", default=[], metavar="ID", help="such as planner-3, a program or a kind"
    )
    parser.add_argument("--verbose", action="store_true", help="show right replies too")
    arguments = parser.parse_args()
    try:
        half = with_requests(cases(arguments.half), arguments.clinc, arguments.slurp)
        chosen = _chosen(half, set(arguments.only))
        with closing(choose_model(arguments.model, arguments.base_url, read_config())) as model:
            if notice := model.download_notice():
                print(notice, file=sys.stderr)
            results = [(case, _show(case, model, arguments.verbose)) for case in chosen]
    except SelfmodError as error:
        sys.exit(str(error))
    print(f"\n{arguments.model}, {arguments.half} half")
    _summarise(results)


def _chosen(half: list[Case], only: set[str]) -> list[Case]:
    if unknown := only.difference(*(case.names for case in half)):
        sys.exit(f"This half has no case, program or kind named {', '.join(sorted(unknown))}.")
    return [case for case in half if not only or only & case.names]


def _show(case: Case, model: Model, verbose: bool) -> Grade:
    grade, transcript = try_case(case, model)
    lacks_words = case.is_question and not grade.is_in_words
    verdict = "WRONG" if not grade.is_right else "right, not in words" if lacks_words else "right"
    print(f"{verdict}  {case.id}, {case.kind}: {case.request}")
    if verbose or verdict != "right":
        lines = [transcript.strip(), *grade.faults, *(f"lost: {fact}" for fact in grade.lost)]
        print(indent("\n".join(lines), "       "))
    sys.stdout.flush()
    return grade


def _summarise(results: list[tuple[Case, Grade]]) -> None:
    groups = {"edits": [grade for case, grade in results if not case.is_question]}
    for kind in sorted({case.kind for case, _ in results if not case.is_question}):
        groups[f"  {kind}"] = [grade for case, grade in results if case.kind == kind]
    groups["questions"] = [grade for case, grade in results if case.is_question]
    for label, grades in groups.items():
        print(f"{label:<12}{sum(grade.is_right for grade in grades):>3} of {len(grades)}")
    in_words = sum(grade.is_right and grade.is_in_words for grade in groups["questions"])
    print(f"{'  in words':<12}{in_words:>3} of {len(groups['questions'])}")
    print(f"{'facts lost':<12}{sum(len(grade.lost) for _, grade in results):>3}")
    print("\nmean model calls")
    for label, grades in groups.items():
        if grades:
            print(f"{label:<12}{mean(grade.calls for grade in grades):>6.2f}")


if __name__ == "__main__":
    main()
