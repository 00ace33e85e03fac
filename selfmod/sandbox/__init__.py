"""Running Python in a confined process. Read `run` first."""
