"""What things are: episodes, clips, fields, errors and limits. This package imports no other of the library."""
