"""What every app uses: errors, the clock, form and page helpers."""
