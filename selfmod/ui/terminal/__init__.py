"""Drawing on a terminal or a pipe, and asking the person there. Read `screen` first."""
