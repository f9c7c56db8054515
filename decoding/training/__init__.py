"""Training: a drafter for any supported causal LM, and the two classroom models."""
