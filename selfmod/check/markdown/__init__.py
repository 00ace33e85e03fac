"""Scanning one Markdown file for its headings, sentences and paths. Read `document` first."""
