"""The samples, one module per family.

A sample declares its inputs through a `Maker`, builds on them, and returns its outputs.
"""
