"""How large a program may be."""

MAX_PROGRAM_BYTES = 32_000_000
MAX_CODE_CHARACTERS = 4_000_000  # everything outside the larger literals
MAX_NESTING = 40
LONG_TEXT = 80  # from this length, a string is guarded as a collection is
