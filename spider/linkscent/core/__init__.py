"""Records, errors, URLs and settings: what every other layer shares."""
