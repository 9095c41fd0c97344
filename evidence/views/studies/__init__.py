"""What the runs say beyond a verdict: every figure, offers side by side, nights of evaluation."""
