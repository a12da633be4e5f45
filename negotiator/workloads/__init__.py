"""Jobs and slots, from the files in which people have them."""
