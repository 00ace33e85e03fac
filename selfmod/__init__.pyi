from selfmod.app.api import FoundFact, PendingProposal, Program, Result, SyncResult, Version
from selfmod.errors import SelfmodError, SetupError

__all__ = [
    "FoundFact",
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
