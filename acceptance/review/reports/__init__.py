"""The PDF report, its certificate and its addenda."""
