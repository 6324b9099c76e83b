"""The console: broker -> records -> live view, roll grades and reviews -> a better model on the line."""
