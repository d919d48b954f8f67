"""A run's results as files: JSON and JUnit for machines, and a page for people."""
