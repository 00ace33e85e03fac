"""`selfmod watch`: it runs agents, schedules and cron entries unattended. Read `loop` first."""
