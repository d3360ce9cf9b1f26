"""Measures the crawler on mock webs. The only code that sees a benchmark's answers."""
