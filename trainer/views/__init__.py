"""The ways of looking at features: how unlike good product they are, and how like each taught class."""
