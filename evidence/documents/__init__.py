"""Plans, run descriptions and records: YAML or JSON that people type, checked against a schema."""
