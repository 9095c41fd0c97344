"""A stage with a `window`: one run after another, through restarts, until it has passed."""
