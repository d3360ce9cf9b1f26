"""A store with its model: indexing, fitting, placing pages and links, and listing results."""
