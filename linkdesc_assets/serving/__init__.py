"""Putting the model where users' text is: an HTTP service with its page, tables, and a spaCy component."""
