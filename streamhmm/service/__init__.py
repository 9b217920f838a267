"""The running service: the broker, the state database, and the web page."""
