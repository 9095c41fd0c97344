"""What is wrong with one node, in sentences that name the part. It decides nothing."""
