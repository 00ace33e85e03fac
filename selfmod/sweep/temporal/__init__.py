"""Reviews on other machines, through Temporal. Only this package needs the `temporal` extra."""
