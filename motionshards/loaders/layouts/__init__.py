"""The layouts on disk that the streams read, each as `Clips`."""
