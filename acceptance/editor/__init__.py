"""Writing a plan in the browser."""
