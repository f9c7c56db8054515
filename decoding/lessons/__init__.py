"""Stand-in models and measurements for the lessons and the lab."""
