"""Hugging Face's LeRobot datasets: v2 has files for each episode, and v3 puts many episodes in each file."""
