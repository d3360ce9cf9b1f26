"""A focused crawler and auto-linker, on one factor model of content and links. The Python API is `linkscent.api`."""
