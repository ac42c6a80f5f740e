"""What can be trained. A model gives its outputs and their derivatives by its weights."""
