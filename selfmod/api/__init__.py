"""The Python API. Import it from `selfmod` itself: see docs/api.md."""

from selfmod.api.program import Program
from selfmod.api.results import Result, Version
from selfmod.errors import SelfmodError, SetupError

__all__ = ["Program", "Result", "SelfmodError", "SetupError", "Version"]
