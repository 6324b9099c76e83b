"""From what the user saved to a list of labelled images."""
