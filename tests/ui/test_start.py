"""What the command line leaves undone as it starts, and that nothing behaves otherwise for it."""

import subprocess
import sys

from harness import ADD_EGGS, WITH_EGGS, says

from selfmod.ui.cli import lazy_methods

DATACLASSES = """
import copy, inspect, pickle, runpy, sys
from dataclasses import asdict, dataclass, field, replace

sys.modules["selfmod.trial"] = sys.modules["__main__"]
__name__ = "selfmod.trial"
if sys.argv[1:]:
    runpy.run_path(sys.argv[1])["install"]()

@dataclass(frozen=True, order=True)
class Point:
    x: int
    tags: tuple = field(default_factory=tuple)

class Plain(Point):
    pass

@dataclass(frozen=True, kw_only=True)
class Named(Point):
    name: str = ""

@dataclass(slots=True)
class Box:
    held: object = None

for code in sys.stdin:
    try:
        print(eval(code))
    except Exception as error:
        print(repr(error))
"""
USES = """\
Plain(1), Plain(1) == Plain(1), Plain(1) == Point(1)
Point()
setattr(Named(1), "x", 2)
delattr(Point(1), "x")
setattr(Plain(1), "other", 2)
len({Point(1), Point(1), Named(1), Named(1, name="a")}), Point(1) < Point(2)
replace(Named(1), name="b"), asdict(Named(1)), inspect.signature(Named)
pickle.loads(pickle.dumps(Named(3))), copy.deepcopy(Point(4))
hash(Box())
(box := Box(), setattr(box, "held", box), box == box)
Point.__eq__.__qualname__, type(vars(Point)["__eq__"]), type(vars(Box)["__init__"])
"""


def python(code, *arguments, feed=""):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, input=feed, text=True)


def test_dataclasses_behave_alike_with_lazy_methods():
    usual = python(DATACLASSES, feed=USES)
    assert "FrozenInstanceError" in usual and "Named(x=1, tags=(), name='b')" in usual
    assert python(DATACLASSES, lazy_methods.__file__, feed=USES) == usual


def test_a_plain_turn_imports_no_slow_library(program):
    code = "import sys\nfrom selfmod.ui.cli.main import main\nmain()\nprint(*sys.modules)"
    said = python(code, "ask", program, "add eggs", "--yes", "--model", says(ADD_EGGS))
    assert program.read_text() == WITH_EGGS
    assert "selfmod.program.small_model" not in said.split()
    assert not {"git", "rich", "prompt_toolkit", "anthropic", "logging"} & set(said.split())
