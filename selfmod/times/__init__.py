"""Reading times as people say them, and working out when they next come. Start with `when`."""
