"""The paper's experiments: tasks, scoring, statistics and result folders."""
