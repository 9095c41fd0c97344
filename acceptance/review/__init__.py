"""What people do about a verdict: findings, the decision and the report."""
