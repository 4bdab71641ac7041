"""R-style formulas: their text, their expressions and what their transforms learn."""
