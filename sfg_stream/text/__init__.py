"""Text that users see: shared phrases, and keeping secrets out of it."""
