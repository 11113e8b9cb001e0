"""What a dataset holds, for people: the summary, the report page and the dataset card."""
