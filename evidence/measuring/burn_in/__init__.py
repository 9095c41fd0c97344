"""What one run adds to a burn-in. Judging joins a node's runs into one test."""
