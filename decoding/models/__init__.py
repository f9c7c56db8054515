"""Checkpoints, tokenizers and the engines that run them."""
