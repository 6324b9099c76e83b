"""What a model sees: graphs that turn a window of a frame into a grid of cell features."""
