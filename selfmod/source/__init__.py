"""A program's text and values, with no files or processes. Read `values` first.

In the order of a turn: `fold` shows a program to the model; `reply` and `fences` read the answer;
`syntax` outlines and lints its code; `edit` writes the result into the source; `diff` says what
changed, and whether a loss was meant; and `merge` joins that with what others changed meanwhile.
"""
