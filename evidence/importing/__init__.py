"""Results from other tools, as a plan and a folder of runs that `rackproof check` reads."""
