"""Where frames come from. Each kind of source is a generator of captures, which `reader` keeps running."""
