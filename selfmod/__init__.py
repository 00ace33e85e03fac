"""A terminal assistant whose whole memory is one Python program.

The Python API is what `__all__` lists. Every submodule is private and may change in any release.
"""

__all__ = ["__version__"]
__version__ = "0.1.0"
