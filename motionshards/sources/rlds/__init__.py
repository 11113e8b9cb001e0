"""RLDS datasets as TensorFlow Datasets stores them, read without TensorFlow. Each record is an episode."""
