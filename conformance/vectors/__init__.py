"""Cases as files that any language can read. docs/writing-a-backend.md gives the format."""
