"""A focused crawler built on one factor model of content and links. The Python API is in `linkscent.api`."""
