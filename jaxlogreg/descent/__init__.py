"""What `train` needs around its loop: checks, batches, optimizers, legs and scores."""
