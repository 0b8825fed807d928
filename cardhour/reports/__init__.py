"""The month's report: adding it up, and laying it out as text or as a page."""
