"""Example trials. Their data is simulated, in the tools' real formats, and labelled so."""
