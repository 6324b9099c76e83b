"""Features: what each source is, how a frame is cut into windows and described, and the table that holds them."""
