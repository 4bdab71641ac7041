"""From files and data frames to a matrix of numbers."""
