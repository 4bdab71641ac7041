"""The solver. `minimise.py` is its loop; docs/solver.md explains the methods.

It reaches the data through `Rows`: mostly by sums of the kernels in `kernels.py`, and by samples. Only the detours
for very wide data (`row_space.py`, `wide_separation.py`) read the stored rows.
"""
