"""Put everyday requests to a model, and count how many it gets right."""

import sys
from argparse import ArgumentParser
from contextlib import closing
from textwrap import indent

from cases import HALVES, Case, cases
from grading import Grade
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
    parser.add_argument("--verbose", action="store_true", help="show right replies too")
    arguments = parser.parse_args()
    try:
        with closing(choose_model(arguments.model, arguments.base_url, read_config())) as model:
            if notice := model.download_notice():
                print(notice, file=sys.stderr)
            results = [
                (case, _show(case, model, arguments.verbose)) for case in cases(arguments.half)
            ]
    except SelfmodError as error:
        sys.exit(str(error))
    print(f"\n{arguments.model}, {arguments.half} half")
    _summarise(results)


def _show(case: Case, model: Model, verbose: bool) -> Grade:
    grade, transcript = try_case(case, model)
    print(f"{'right' if grade.is_right else 'WRONG'}  {case.program}, {case.kind}: {case.request}")
    if verbose or not grade.is_right:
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
    print(f"{'facts lost':<12}{sum(len(grade.lost) for _, grade in results):>3}")


if __name__ == "__main__":
    main()
