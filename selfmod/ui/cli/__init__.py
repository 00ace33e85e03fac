"""The command line. Read `main` first, then `parser`."""
