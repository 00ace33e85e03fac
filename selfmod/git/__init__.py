"""The versions of a file or a folder, kept in git. Read `tracked_file` first."""
