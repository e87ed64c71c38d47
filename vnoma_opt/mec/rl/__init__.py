"""`mec` as the learners see it: environments, reward and graph."""
