"""This package holds the stand-in models and the measurements of the lessons and the Lab."""
