"""ROS 1 bags, ROS 2 bags and MCAP files. Each recording is an episode, and each colour topic a camera."""
