"""How rows are stored and summed. Everything a fit needs from its data is a sum over blocks of rows."""
