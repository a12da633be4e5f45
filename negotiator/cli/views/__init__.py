"""Ads and rows as lines of text, laid out as condor's tools lay them out."""
