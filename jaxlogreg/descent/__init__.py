"""What `train` needs beside its loop: checks, batches and scores."""
