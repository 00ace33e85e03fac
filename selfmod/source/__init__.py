"""Private. Text and values. Nothing here reads a file or runs a program."""
