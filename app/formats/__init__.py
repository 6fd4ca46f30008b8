"""From a chat template to prompt tokens, and from sampled tokens to channels."""
