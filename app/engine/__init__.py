"""Running models on llama.cpp."""
