"""Files of readings as people save them, and files of states."""
