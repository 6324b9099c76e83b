"""From held-out scores to the choice of method, the weights of the views, the threshold and the rates."""
