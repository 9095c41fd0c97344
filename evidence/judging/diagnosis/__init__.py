"""What the runs that were made to find a culprit show. They pass nothing."""
