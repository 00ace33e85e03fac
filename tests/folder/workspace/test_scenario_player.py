"""The reader and the player that programs and workspaces share."""

from dataclasses import dataclass, field

import pytest

from selfmod.errors import BadReply, SetupError
from selfmod.program.scenarios import Scenario, read_scenarios, run_trial
from selfmod.turn.events import follow
from selfmod.turn.proposal import Outcome


def read(tmp_path, lines, of_workspace=True):
    (tmp_path / "scenarios.toml").write_text(f"[[scenario]]\n{lines}\n")
    return read_scenarios(tmp_path / "scenarios.toml", of_workspace)


def test_a_key_takes_one_text_or_several(tmp_path):
    lines = 'request = [" a ", "b"]\nexpect = "1"\n[[scenario]]\nrequest = "c"\nchanges = []\nspec = "s.md"'
    assert read(tmp_path, lines) == [
        Scenario(("a", "b"), ("1",), None),
        Scenario(("c",), (), (), "s.md"),
    ]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ('request = "a"\nexpect = ["1", 2]', "scenario 1: `expect` must be text in quotes"),
        ('request = "a"\nchanges = true', "`changes` must be text in quotes"),
        ('request = " "\nexpect = "1"', "`request` must be text in quotes"),
        ('request = "a"\nexpect = "1"\nspec = ["s.md"]', "`spec` must be a path in quotes"),
        ('request = "a"\nexpect = "1"\n[[scenario]]\nexpect = "1"', "scenario 2: it needs"),
        ('request = "a"\nexpect = "1"\n[[scenarios]]', "start each scenario with"),
    ],
)
def test_a_fault_names_its_key(tmp_path, lines, cause):
    with pytest.raises(SetupError, match=cause):
        read(tmp_path, lines)


def test_only_a_workspace_has_specs(tmp_path):
    with pytest.raises(SetupError, match="`spec` is not a key"):
        read(tmp_path, 'request = "a"\nexpect = "1"\nspec = "s.md"', of_workspace=False)


@dataclass
class EchoTrial:
    """Each request is its own output, and changes the name that it is."""

    requests: list[str] = field(default_factory=list)

    def turn(self, request):
        yield from ()
        self.requests.append(request)
        if request in ("fail", "no model"):
            return Outcome.of_error((BadReply if request == "fail" else SetupError)(request))
        return Outcome("saved", output=request)

    def changed_besides(self, allowed):
        return set(self.requests) - set(allowed)

    def output_of(self, code, answer):
        printed = []
        try:
            exec(code, {"output": answer, "print": printed.append})
        except NameError as error:
            raise BadReply(error.name) from error
        return f"{printed[0]}\n"

    def uncheckable(self, expression, error):
        return f"unknown: {error}"


@pytest.mark.parametrize(
    ("scenario", "failure"),
    [
        (Scenario(("a", "b"), ("output == 'b'",), None), ""),
        (Scenario(("a",), ("True", "output == 'b'", "x"), ("a",)), "`output == 'b'` does not hold"),
        (Scenario(("c", "b", "a"), ("False",), ("a",)), "`b` changed"),
        (Scenario(("a",), ("x",), None), "unknown: x"),
        (Scenario(("fail", "no model"), ("True",), None), "fail"),
    ],
)
def test_the_first_failure_is_reported(scenario, failure):
    assert follow(run_trial(EchoTrial(), scenario)) == failure


def test_a_wrong_setup_is_no_failure_of_the_scenario():
    with pytest.raises(SetupError, match="no model"):
        follow(run_trial(EchoTrial(), Scenario(("no model",), ("True",), None)))
