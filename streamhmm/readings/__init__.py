"""From messages and rows to readings, and from readings to a model's steps. No I/O."""
