"""`selfmod check`: rules and repairs for a tree of instructions.

Read `rules/table.py` first: it lists every rule, and says how to add one. `run` applies the rules
to a `tree`, `markdown` and `links` read the files for them, and `fixes` works out repairs.
"""
