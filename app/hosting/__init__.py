"""Serving many visitors from one set of models: settings, the model shelf, the job scheduler and ZeroGPU."""
