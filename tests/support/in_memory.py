"""Values and programs for tests of pure code, made in this process with no sandbox."""

import sys
import warnings
from types import ModuleType

from selfmod.program.confined.wire import encode
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import decode

MODULE = "generated"
DATE = "from datetime import date\n"
BOOK = "from dataclasses import dataclass\n@dataclass\nclass Book:\n    title: str\n    read: bool = False\n"


def execute(text):
    """The names that a program binds."""
    module = sys.modules[MODULE] = ModuleType(MODULE)
    with warnings.catch_warnings(action="ignore"):
        exec(compile(text, MODULE, "exec"), vars(module))
    return vars(module)


def value(live):
    return decode(encode(live, MODULE))


def data(text):
    """A program's data, by name."""
    namespace = execute(text)
    return {name: value(namespace[name]) for name in Outline(text).data}
