"""Charts and the sections around them, for the portal, the PDF and `check --html`."""
