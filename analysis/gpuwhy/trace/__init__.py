"""The events of a traced program, from any source, and their reduction to a profile."""
