"""Summaries and tables, as people read them."""
