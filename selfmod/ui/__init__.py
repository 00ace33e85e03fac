"""The front ends: parsing, drawing and keys. They call `app` to work. Read `cli/main` first."""
