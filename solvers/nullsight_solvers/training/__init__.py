"""Learning a model from a collection of measurements."""
