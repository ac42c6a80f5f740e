"""The search for lower ground around a resting point, which is the evidence for the verdict."""
