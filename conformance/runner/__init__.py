"""Running checks: which of them, in which processes, and what came of each."""
