"""What a station is told: the station file's sections, and how paths, names and secrets in it are read."""
