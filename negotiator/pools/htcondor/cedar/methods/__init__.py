"""The authentication methods. Each has a client side, `prove`, and a server side, `verify`."""
