"""What the masks labeller is made of: prompts, following objects through an episode, and masks' effect on tracks."""
