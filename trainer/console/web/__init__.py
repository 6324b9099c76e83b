"""The HTTP interface, and the page that uses it."""
