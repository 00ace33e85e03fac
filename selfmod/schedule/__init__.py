"""Things that happen on time: a program's schedules, and a workspace's crontab."""
