"""A program's text and values, with no files or processes. Read `values` first."""
