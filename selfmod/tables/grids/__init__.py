"""Files that are lines of cells: CSV, workbooks and HTML tables. Read `grid` first.

Each format gives `line.Line`s, among which `grid` finds the table and `header` its columns' names.
"""
