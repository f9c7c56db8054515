"""The record of a race: its schema, how it is written and read, and its verdict."""
