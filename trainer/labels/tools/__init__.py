"""What labelling tools write: one module for each format."""
