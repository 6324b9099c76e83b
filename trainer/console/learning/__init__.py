"""From a person's review to a model that has learnt it."""
