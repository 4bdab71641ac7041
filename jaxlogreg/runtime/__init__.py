"""What every part needs from its process: threads, devices, progress, limits and errors."""
