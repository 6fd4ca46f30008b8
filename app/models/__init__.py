"""Finding, fitting and downloading GGUF files."""
