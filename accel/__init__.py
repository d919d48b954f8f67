"""The accelerators: one compiler, and a runtime for each kind of device."""
