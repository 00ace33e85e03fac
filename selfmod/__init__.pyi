from selfmod.app.api import PendingProposal, Program, Result, SyncResult, Version
from selfmod.errors import SelfmodError, SetupError

__all__ = [
    "PendingProposal",
    "Program",
    "Result",
    "SelfmodError",
    "SetupError",
    "SyncResult",
    "Version",
    "__version__",
]
__version__: str
