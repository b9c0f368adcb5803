"""What every family of models shares: input checks, the training loop, threads and seeding."""
