"""From messages to states, with no socket, disk or clock: time is an argument."""
