"""Checks every learned model on a GPU, on made-up frames. It needs no network, Beam or PyAV."""
