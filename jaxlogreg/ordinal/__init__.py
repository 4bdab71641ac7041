"""Ordered classes on the one solver. `likelihoods/ordinal.py` has the maths, and explains cuts, gaps and parts."""
