"""From raw texts to tokens, morphs and n-grams, a whole batch at a time."""
