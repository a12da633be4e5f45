"""The JSON that crosses the socket, and the client that speaks it."""
