from selfmod.api import Program, Result, SelfmodError, SetupError, Version

__all__ = ["Program", "Result", "SelfmodError", "SetupError", "Version", "__version__"]
__version__: str
