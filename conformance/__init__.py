"""The conformance suite: it holds any backend to the reference, and the reference to its sources.

Use it through `reffluid conform`. See docs/conformance.md.
"""
