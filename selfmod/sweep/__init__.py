"""The sweeper, which reviews an inbox and closes what is proven. Read `run` first."""
