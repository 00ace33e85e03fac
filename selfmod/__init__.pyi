from selfmod.app.api import Program, Result, Version
from selfmod.errors import SelfmodError, SetupError

__all__ = ["Program", "Result", "SelfmodError", "SetupError", "Version", "__version__"]
__version__: str
