"""A trace is the record of a race. This package defines it, writes it, reads it and gives its verdict."""
