"""Importing a file into a collection, and exporting one. Read `adding` first.

`formats` lists the file formats, and says how to add one.

An import goes through these steps:

    input_file, reading       the file, and the flags or answers that say how to read it
    grids, json_format        a file to a `table.Table` of untyped cells
    statements, personal      a table of a known kind to one with the collection's fields
    shape, inference          the types that the collection takes, or that the cells suggest
    rows, cells               rows to values of those types
    spelling, dates           numbers and dates as people write them
    repeats, fingerprints     which of the rows are new
"""
