"""Turning a photo, a PDF or a Word document into what a model can take. Read `run` first.

The work is done in a child process, `child`, which alone imports `images`, `pdf` and `word`.
"""
