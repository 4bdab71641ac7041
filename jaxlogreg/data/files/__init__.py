"""Reading files into typed columns."""
