"""Where prompts come from: users' files, the classroom task and the benchmarks' wording."""
