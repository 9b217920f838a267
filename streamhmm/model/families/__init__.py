"""The emission families, one a file. Nothing outside this package branches on the family."""
