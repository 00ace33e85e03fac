"""What is done with a program's history: search, sync, forget, fork and rerun.

Each file is one of those, but for `merge_base`, which serves `sync`, `redact`, which serves
`forget`, and `auto_sync` and `sync_worker`, which sync for a chat. Read `sync` first. Undo is in
`program.undo`, since a model's step can ask for one.
"""
