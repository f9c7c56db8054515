"""This package is the transformer itself: its shape, its weights and its forward pass in torch."""
