"""From files and bytes to documents: HTML, Markdown, PDF, sitemaps, archives and tables."""
