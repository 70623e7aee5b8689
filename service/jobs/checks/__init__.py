"""Checks of a request against a dataset's profile, which refuse at once what cannot succeed."""
