"""Private. A folder with an AGENT.md as a subject: what it may do, and what it has done."""
