"""The archive that anyone can verify, and the plain export."""
