"""What `record`, `replay` and `demo` do."""
