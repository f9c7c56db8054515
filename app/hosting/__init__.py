"""Serving many visitors from one set of models: settings, the pool of models, the job scheduler and ZeroGPU."""
