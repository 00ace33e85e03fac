"""What is done with a program's history: search, sync, forget, fork and rerun.

Each file is one of those, but for `merge_base`, which serves `sync`, and `redact`, which serves
`forget`. Read `sync` first. Undo is in `program.undo`, since a model's step can ask for one.
"""
