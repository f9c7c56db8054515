"""Serving many visitors from one set of models. A request becomes a `Job`, which waits in the one `JobQueue`."""
