"""ZeroMQ sockets, and the delivery that they promise."""
