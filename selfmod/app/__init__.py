"""One function for each thing that a user can do, with no terminal. Read `api` first."""
