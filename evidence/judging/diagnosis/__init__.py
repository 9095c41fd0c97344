"""What the runs that were made to find a culprit show. None of it changes a verdict."""
