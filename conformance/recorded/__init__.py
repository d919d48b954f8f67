"""Small programs, with the results that Fluid 1.8.5 gave for them. This package is Python 3.7.

To remake the results, run `python -m conformance.recorded [FAMILY...]` under Fluid 1.8.5.
"""
