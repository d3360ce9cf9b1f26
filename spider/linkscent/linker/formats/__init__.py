"""What is prose in each kind of file."""
