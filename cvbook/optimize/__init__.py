"""The objective, the loop that drives a method, the verdict on where it ends, and the result."""
