"""The public functions, which read and write files. Processing and studies both call them."""
