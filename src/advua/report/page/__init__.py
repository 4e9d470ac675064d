"""`advua report DIR`: one HTML page, with its figures as PDF and its tables as CSV and LaTeX. Free of torch."""
