"""The three-way merge behind undo, sync and a moved base. Read `programs` first."""
