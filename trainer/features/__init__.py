"""From labelled images to the table of features that everything after it works on."""
