"""A robot's links and their poses, and the cameras that its motion calibrates. Arrays in, arrays out."""
