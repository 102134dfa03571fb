"""One plugin of each kind, to copy from. docs/plugins.md explains them."""
