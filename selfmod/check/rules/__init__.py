"""The rules of `selfmod check`. Read `table` first: it lists them, and says how to add one."""
