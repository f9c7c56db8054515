"""This package runs schedules on a model. It checks their settings, times each lane, and lets lanes take turns."""
