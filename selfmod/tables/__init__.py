"""Importing a table into a collection, and exporting one. Read `adding` first.

To add a file format, write a reader and a writer, and give them a row in `formats.FORMATS`.

An import goes through these steps:

    formats                   bytes to text
    csv_format, json_format   text to a `table.Table` of untyped cells
    shape                     the types that the collection takes
    rows, cells               rows to values of those types, less those that it has already
    spelling, dates           numbers and dates as people write them
"""
