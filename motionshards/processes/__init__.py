"""Child processes that keep a crash in native code from ending a worker."""
