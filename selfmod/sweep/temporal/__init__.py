"""Reviews on other machines, through the `temporal` extra. Read `coordinator` first."""
