"""Models of rows in groups: the conditional likelihood, absorbed effects and random intercepts.

Each is an `Objective` of the coefficients alone, from which the groups' own parameters are conditioned, maximised or
integrated away. The one solver minimises it.
"""
