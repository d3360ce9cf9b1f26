"""From text to numbers: tokens, tf-idf, the sentence encoder and MinHash."""
