"""What a model sees of a program that is too large, and what a request brings back."""

from in_memory import data

from selfmod.source.fold import View, fold, with_dispatcher
from selfmod.source.syntax.outline import Outline

HEADER = "# Be kind.\n\n"
RUNS = "runs = [\n" + "".join(f'    {{"at": "park{n}"}},\n' for n in range(100)) + "]\n"
SHOW = 'def show(n=1):\n    """Lists them."""\n' + "    print(runs)\n" * 30
PROGRAM = f"{HEADER}{RUNS}rent = 900\n{SHOW}"
DISPATCHER = 'if __name__ == "__main__":\n    globals()[sys.argv[1]]()\n'


def folded(text, budget):
    return fold(Outline(text), data(text), budget)


def test_a_program_that_fits_is_shown_as_it_is():
    assert folded(PROGRAM, len(PROGRAM)) == View(PROGRAM)


def test_records_go_first():
    sample = (
        "# FOLDED: runs is a list of 100 items, each a dict with at (str). The latest:\n"
        '#   runs[97] is {"at": "park97"}\n'
        '#   runs[98] is {"at": "park98"}\n'
        '#   runs[99] is {"at": "park99"}\n'
    )
    assert folded(PROGRAM, 1_000) == View(PROGRAM.replace(RUNS, sample), {"runs"})


def test_then_the_bodies_of_functions_and_the_samples():
    assert folded(PROGRAM, 150).text == (
        f"{HEADER}# FOLDED: runs is a list of 100 items, each a dict with at (str).\n"
        "rent = 900\n# FOLDED: def show(n=1) Lists them.\n"
    )


def test_names_go_last_and_instructions_never():
    header = "# Be kind.\n" * 20
    view = folded(header + "".join(f"x{n} = {n}\n" for n in range(50)), 200)
    assert view.text.startswith(f"{header}x0 = 0\n") and " more names: x" in view.text
    assert "x49" in view.folded and "x0" not in view.folded


def test_a_generic_dispatcher_is_never_shown_and_a_rewrite_gets_it_back():
    old = f"import sys\nx = 1\n\n{DISPATCHER}"
    view = folded(old, 1_000)
    assert view == View("import sys\nx = 1\n\n# FOLDED: the code that dispatches commands.\n")
    rewrite = Outline(view.text.replace("import sys\nx = 1", "x = 2"))
    assert (
        with_dispatcher(rewrite, Outline(old), ()).text == f"import sys\n\nx = 2\n\n\n{DISPATCHER}"
    )
    assert with_dispatcher(rewrite, Outline(old), {"__main__"}) is rewrite


def test_a_dispatcher_that_names_a_command_is_shown():
    text = 'def f(): pass\nif __name__ == "__main__":\n    f()\n'
    assert folded(text, 1_000) == View(text)
