"""The macro language that configuration files and submit files share."""
