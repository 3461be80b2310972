"""The final answer against known truth: the range, its loss, and the interval of that loss."""
