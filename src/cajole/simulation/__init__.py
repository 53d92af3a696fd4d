"""A scenario, the one round that plays it, and the runs that result."""
