"""What a job leaves behind: a table, files and a logged run."""
