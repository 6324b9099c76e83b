"""From a bare camera to a running model: a product, its photos and labels, training, and going live."""
