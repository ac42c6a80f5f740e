"""Minimisers that know nothing of networks."""
