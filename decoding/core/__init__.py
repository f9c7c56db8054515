"""This package defines what everything else is written in: rows, layouts, lanes, acceptance and stopping."""
