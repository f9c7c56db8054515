"""Run the paper's experiments, score the answers, and summarise the results.

`tasks` gives the items. `experiment` plans a run and yields its responses, which `running` adds to a `folder` in the
formats of `schema`. `statistics` makes the rows of a `summary` from those, and `conclusion` puts the rows into words.
"""
