"""From a file to the pixels that a model sees. Training and the line share this code."""
