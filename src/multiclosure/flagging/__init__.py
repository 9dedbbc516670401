"""Tests for an inconsistent dataset that need no truth."""
