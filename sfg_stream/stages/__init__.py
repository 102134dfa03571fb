"""The stages. Each is a callable from one message to the next, and knows nothing of sockets."""
