"""Compiles every device path for an H100, on a machine that has no GPU. See docs/gpu.md."""
