"""What the status page and the simulation report share: the Jinja environment, the charts and their colours.

A page keeps its template and style sheet in its own package, and calls `rendering.render`.
"""
