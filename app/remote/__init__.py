"""A running llama-server, behind the same `Tokenizer` and `Engine` as a local model."""
