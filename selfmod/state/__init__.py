"""What is kept outside a program: records, jobs, spending and trust. Read `records` first."""
