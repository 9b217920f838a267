"""The live page, the health check and the metrics."""
