"""Reading a program's source. Read `outline` first."""
