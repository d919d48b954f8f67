"""The compiler: from Fluid ops to plans that a small runtime executes.

    partition -> lowering (rules/) -> passes -> gradient -> passes -> legalize -> schedule -> plan

`docs/c-backend.md` walks through these stages.
"""
