"""Takes runs and their files in, and stores them."""
