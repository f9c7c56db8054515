"""The ideas that everything else is written in: rows, layouts, lanes, acceptance and stopping."""
