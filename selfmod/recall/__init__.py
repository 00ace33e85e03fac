"""Finding the texts that a question is about. It knows nothing of programs. Read `words` first.

terms    text to the terms that are searched, in any script
words    search by words, with SQLite's FTS5
"""
