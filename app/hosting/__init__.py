"""Serving many visitors from one set of models: settings, the model shelf, the job desk and ZeroGPU."""
