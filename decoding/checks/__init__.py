"""Users run these checks on their own model, schedule or GPU."""
