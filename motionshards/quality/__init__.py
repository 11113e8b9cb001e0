"""Scores that tell, without ground truth, whether a sample's labels and calibration can be trusted."""
