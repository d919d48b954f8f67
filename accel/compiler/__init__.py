"""The compiler: from Fluid ops to plans that a small runtime executes.

    partition -> lowering (rules/) -> passes -> gradient -> passes -> legalize -> schedule -> plan

`docs/architecture.md` walks through these stages.
"""
