"""What GitHub and Gitea share."""
