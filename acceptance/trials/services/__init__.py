"""Each service locks the trial, checks permission, changes it and audits, in one transaction."""
