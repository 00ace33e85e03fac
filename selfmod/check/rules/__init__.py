"""The rules, which `check.run` calls. Read `routing` first: it is a short one."""
