"""Changing a program's source, and leaving every other byte. Read `writeback` first."""
