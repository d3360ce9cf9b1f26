"""Latent keyphrases, after Liu and others: mining them, and a noisy-OR network that infers a text's."""
