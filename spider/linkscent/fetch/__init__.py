"""A crawl's requests: their limits, the guard against private addresses, and robots.txt."""
