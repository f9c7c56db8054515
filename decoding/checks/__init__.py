"""Checks that users run on their own model, schedule or GPU."""
