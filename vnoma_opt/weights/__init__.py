"""The `graph` learner's policies that come with the toolkit."""
