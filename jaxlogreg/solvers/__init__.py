"""The solver. It sees parameters and sums over rows, never the rows themselves.

Parameters have shape (fits, classes, 1 + columns), intercept first; a binary model has one class here.
"""
