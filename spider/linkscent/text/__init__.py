"""From files and bytes to documents, and from text to terms."""
