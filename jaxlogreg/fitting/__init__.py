"""From the user's arguments to a finished model."""
