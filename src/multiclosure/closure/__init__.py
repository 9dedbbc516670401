"""A problem, its faults, and the universes that are drawn from it."""
