"""This package trains a drafter for any supported causal LM, and the classroom models."""
