"""View-models: they own the state and emit signals. Widgets show it and call their actions."""
