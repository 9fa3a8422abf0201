"""The kinds of target: what a student learns from, and how it is tested. `settings/components.py` lists them."""
