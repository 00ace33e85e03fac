"""Reading the boot order out of the prose of AGENTS.md. Start with `sections`."""
