"""`linkscent mcp`: tools for an agent to crawl, search, read and link, over the Model Context Protocol."""
