"""A folder with an AGENT.md, which handles the files put in it. Read `handling` first."""
