"""Checks that any backend must pass."""
