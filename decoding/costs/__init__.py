"""This package prices a call for any model, machine, batch and context. docs/costs.md explains the model of cost."""
