"""The state folder: one SQLite database, in which every row has a checksum."""
