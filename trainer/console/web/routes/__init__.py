"""The API, under /api, with one module for each subject. docs/console.md lists it."""
