"""How a site names its pages, and which of them are published."""
