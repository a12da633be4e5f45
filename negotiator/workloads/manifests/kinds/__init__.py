"""One reader for each kind of object that runs pods or offers room."""
