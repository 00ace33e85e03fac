"""Private. `watch`: finding what is waiting, and handing it to agents and schedules."""
