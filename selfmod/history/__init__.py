"""What is done with a program's history: search, sync, forget and fork. Read `sync` first."""
