"""Importing a table into a collection, and exporting one. Read `adding` first."""
