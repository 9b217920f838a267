"""Learning a model from observations, and judging one."""
