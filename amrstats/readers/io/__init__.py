"""From a file's bytes to cells of text, by one library call for each format."""
