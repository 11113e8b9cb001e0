"""What the masks labeller is made of: the survey, prompts, and following objects through an episode."""
