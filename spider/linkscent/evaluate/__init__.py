"""Measures crawling, linking and segmenting offline. The only code that sees a benchmark's answers."""
