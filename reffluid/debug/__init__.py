"""Tools that look at what a program does."""
