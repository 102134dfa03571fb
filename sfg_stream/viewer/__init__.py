"""The page that shows frames with their labels, and the server behind it."""
