"""Decoding, scoring and sampling. Sees log-likelihoods, and knows no family."""
