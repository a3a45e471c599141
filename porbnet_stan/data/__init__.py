"""From the user's containers to checked arrays. Dates and durations become days."""
