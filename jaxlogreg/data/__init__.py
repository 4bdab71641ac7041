"""From files, frames, formulas and labels to a checked problem."""
