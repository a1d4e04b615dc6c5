"""Incidents, posted to a webhook."""
