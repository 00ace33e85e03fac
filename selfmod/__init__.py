"""A terminal assistant whose whole memory is one Python program.

The Python API is what `__all__` lists. Every submodule is private and may change in any release.
"""

import importlib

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
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """Load the API on first use, so that `--help` is instant. Type checkers read __init__.pyi."""
    if name not in __all__:
        raise AttributeError(f"module 'selfmod' has no attribute {name!r}")
    return getattr(importlib.import_module("selfmod.app.api"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
