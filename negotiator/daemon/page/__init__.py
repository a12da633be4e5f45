"""The daemon's status page. `figures` computes what it shows, and `rendering` fills in `status.html`."""
