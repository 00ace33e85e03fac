"""Contacts, calendars, tasks and notes. Read `details` first: all four are placed through it."""
