"""The joint likelihood of all that the datasets may be missing. It ranks them, and finds the terms of a repair."""
