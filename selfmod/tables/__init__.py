"""Importing a table into a collection, and exporting one. Read `adding` first.

`formats` lists the file formats, and says how to add one.

An import goes through these steps:

    formats                   bytes to text
    csv_format, json_format   text to a `table.Table` of untyped cells
    shape                     the types that the collection takes
    rows, cells               rows to values of those types, less those that it has already
    spelling, dates           numbers and dates as people write them
"""
