"""The versions of a file or a folder, kept in git.

Read `tracked_file` first, which saves one. `versions` reads them back, and `message` is what each
commit says. `packing` keeps the repository small.
"""
