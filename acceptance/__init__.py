"""The portal: who agreed, uploaded, objected and signed. The judging itself is in `evidence`."""
