"""Planning what to do: finding episodes, naming them, and comparing a job with what its output already holds."""
