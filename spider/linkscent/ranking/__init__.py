"""Scores pages and ranks links, and learns from each page. Documents in, numbers out: no network and no database."""
