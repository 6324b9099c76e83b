"""Train, teach, calibrate and evaluate. Each workflow reads as a list of the stages in the packages below it."""
