"""Running checks, in this process or in workers."""
