"""The factor model: matrices in, matrices out. No network and no database."""
