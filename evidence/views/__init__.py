"""Charts and studies for people. They show an evaluation, and decide nothing."""
