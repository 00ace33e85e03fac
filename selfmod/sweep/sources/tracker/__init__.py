"""What the GitHub and Gitea sources share. Read `source` first."""
