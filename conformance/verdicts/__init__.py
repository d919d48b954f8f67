"""Which checks are asked for, what came of each, and what they show together."""
