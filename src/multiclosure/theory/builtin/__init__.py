"""The built-in theory: a forward map that is computed offline, once, for closure tests."""
