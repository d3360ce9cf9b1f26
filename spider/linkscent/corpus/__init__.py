"""A database's pages as a corpus: importing them, fitting their model, feedback and results."""
