"""What a crawl looks for and what it learns on the way. Documents in, scores out: no network, no database."""
